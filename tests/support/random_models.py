"""Language models with random weights, and what a plain forward pass gives."""

import torch
import transformers as hf


def random_model(config):
    torch.manual_seed(0)
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    return kind.from_config(config).eval()


@torch.inference_mode()
def logits_after(model, context, written):
    """From a plain forward pass: after the context, and after each written token."""
    if model.config.is_encoder_decoder:
        written = torch.tensor([[model.config.decoder_start_token_id, *written]])
        return model(torch.tensor([context]), decoder_input_ids=written).logits[0]
    return model(torch.tensor([context + written])).logits[0, len(context) - 1 :]


def plain_logprob(model, context, option):
    logprobs = logits_after(model, context, option[:-1]).log_softmax(-1)
    return logprobs[range(len(option)), option].sum().item()
