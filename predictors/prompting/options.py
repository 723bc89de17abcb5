"""The settings that every prompting predictor has."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from annotated_types import Ge

from propara_eval import InputError
from propara_eval.core.files import parse_json
from propara_eval.questions.chat import Sampling

Model = Annotated[str, "The model's name at its endpoint, its folder, or a hub's NAME[@REVISION]."]
Temperature = Annotated[float, "0 decodes greedily.", Ge(0)]
MaxTokens = Annotated[int | None, "A fixed limit on a reply, thinking included.", Ge(1)]
PromptFolder = Annotated[Path | None, "A folder whose templates replace the packaged ones."]
CacheFile = Annotated[Path | None, "A store to share with other experiments, whatever the model."]
TensorParallel = Annotated[int, "vllm: the GPUs to spread the model over.", Ge(1)]
Offline = Annotated[bool, "Use stored replies only."]
KeepGoing = Annotated[bool, "Go on even if the first replies are useless or too costly."]

# A back end that does not list one of these refuses it, since ignoring it would mislabel the run
# or, for max_cost, promise a cap that does not hold.
OF_SOME_BACKENDS = (
    "base_url", "served_as", "batch", "max_cost", "api_key_env", "adapter", "revision", "four_bit",
    "tensor_parallel", "structured",
)  # fmt: skip
# Short words in capitals. A long run of letters and digits is more likely a key.
_VARIABLE_NAME = re.compile(r"(?!.*[A-Z\d]{16})[A-Z_][A-Z_\d]*")


@dataclass(kw_only=True)
class Options:
    # base_url can change a prediction, but is listed since the provenance records the endpoint.
    operational: ClassVar = (
        "base_url", "served_as", "cache", "offline", "prices", "max_cost", "batch", "wait",
        "batch_size", "concurrency", "retries", "timeout", "tensor_parallel", "keep_going",
        "api_key_env", "free",
    )  # fmt: skip

    # Without `max_tokens`, a reply gets this many tokens at first, and more if it is cut off.
    first_limit: ClassVar = 1024
    # Whether its prompts are plain text, and not a chat.
    is_plain: ClassVar = False

    model: Model
    backend: Annotated[str, "What runs the model: openai, transformers, vllm or a plug-in."] = (
        "openai"
    )
    temperature: Temperature = 0.0
    max_tokens: MaxTokens = None
    seed: Annotated[int, "Seeds the samples, and the choice of examples."] = 0
    wording: Annotated[str | None, "Another packaged wording: concise or formal."] = None
    prompts: PromptFolder = None
    extra: Annotated[str, "JSON: more request fields, or arguments for loading the model."] = "{}"
    cache: CacheFile = None
    offline: Offline = False
    batch_size: Annotated[int | None, "The most requests in one batch.", Ge(1)] = None
    keep_going: KeepGoing = False
    structured: Annotated[bool, "openai, vllm: ask for each answer under a JSON schema."] = False
    per_entity: Annotated[bool, "On boxes: a request for each box, and not one for all."] = False

    base_url: Annotated[str | None, "openai: a compatible server's address."] = None
    api_key_env: Annotated[str | None, "openai: the variable that holds that server's key."] = None
    served_as: Annotated[str | None, "openai: the model behind a gateway's alias."] = None
    prices: Annotated[Path | None, "openai: a JSON file that adds or replaces prices."] = None
    max_cost: Annotated[
        float | None, "openai: the most that all in --out may cost, in USD.", Ge(0)
    ] = None
    free: Annotated[bool, "openai: the server charges nothing, so no cap applies."] = False
    concurrency: Annotated[int, "openai: the most requests in flight.", Ge(1)] = 64
    retries: Annotated[int, "openai: further tries for a request that fails.", Ge(0)] = 8
    timeout: Annotated[float, "openai: the most seconds that a request may take.", Ge(0.01)] = 600.0
    batch: Annotated[bool, "openai: use the Batch API."] = False
    wait: Annotated[
        float | None, "openai: seconds to wait for a batch; none is no limit.", Ge(0)
    ] = None

    revision: Annotated[str | None, "transformers, vllm: a branch or commit of the model."] = None
    adapter: Annotated[Path | None, "transformers, vllm: a peft LoRA adapter's folder."] = None
    four_bit: Annotated[bool, "transformers, vllm: quantise the weights, as QLoRA does."] = False
    tensor_parallel: TensorParallel = 1

    def __post_init__(self) -> None:
        self.extra_values = self._read_extra()
        variable = self.api_key_env
        if variable and not (variable in os.environ or _VARIABLE_NAME.fullmatch(variable)):
            # It may be the key itself, so the message does not quote it.
            raise InputError(
                "api_key_env takes the name of an environment variable, and not a key. "
                "Export the key as MY_KEY, and add --set api_key_env=MY_KEY."
            )

    @property
    def real_model(self) -> str:
        """The model that answers, where `model` may be a gateway's alias."""
        return self.served_as or self.model

    @property
    def sampling(self) -> Sampling:
        return Sampling(float(self.temperature), self.max_tokens or self.first_limit, self.seed)

    def _read_extra(self) -> dict[str, Any]:
        try:
            return {**parse_json(self.extra)}
        except (TypeError, ValueError):
            # The value may hold an API key, so the message does not quote it.
            raise InputError(
                "The setting extra cannot be read. Give a JSON object, as in "
                """--set 'extra={"top_p": 0.9}'."""
            ) from None
