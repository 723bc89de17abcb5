"""The note on settings is true of runs from releases with other defaults and fewer settings."""

import re
from itertools import combinations_with_replacement

import pytest
from helpers import SAMPLE, amend_record

# A release lacks `k`, or has 0 or 1 as its default. Only another value counts as changed.
RECORDS = [
    {"settings": {}, "changed": []},
    *({"settings": {"k": default}, "changed": []} for default in (0, 1)),
    *({"settings": {"k": value}, "changed": ["k"]} for value in (0, 1, 2)),
]


@pytest.mark.parametrize("pair", list(combinations_with_replacement(RECORDS, 2)))
def test_a_changed_setting_is_named_only_if_its_value_differs(pair, cli, home, workdir):
    records = dict(zip("AB", pair, strict=True))
    for name, record in records.items():
        cli("results", "add", SAMPLE, "--name", name, "--gold", "sample", "--results", name)
        (folder,) = (workdir / name).iterdir()
        amend_record(folder, origin="run", predictor="p", listed_as="p", system_id=name, **record)
    result = cli("compare", *(f"{name}={name}" for name in records), "--resamples", 9)
    assert result.code == 0, result.err

    note = result.out.partition("Settings that differ")[2].partition("\n")[0]
    values = {record["settings"].get("k", 0) for record in records.values()}
    expected = {name for name, record in records.items() if record["changed"] and len(values) > 1}
    assert set(re.findall(r"(?:for|and) ([AB])\b", note)) == expected
