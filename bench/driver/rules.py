"""What a hundred rules add to a request, when none matches and so all are looked at."""

import contextlib
import json
from dataclasses import replace
from typing import Any

from driver import loads, table
from driver.stage import Stage

ROWS = ("h2", "certificates", "h1")


def _hundred_rules() -> str:
    matches: list[dict[str, object]] = []
    for n in range(10):
        matches += [
            {"user": f"system:serviceaccount:team-{n}:*"}, {"user": f"user-{n}", "verb": "get"},
            {"user": [f"a-{n}", f"b-{n}"], "resource": "secrets"}, {"group": f"group-{n}"},
            {"address": f"10.{n}.0.0/16"}, {"certificate": f"{n:064}"},
            {"agent": f"agent-{n}/*"}, {"path": f"/debug/{n}/*"},
            {"namespace": f"team-{n}", "verb": ["get", "list"]},
            {"api_group": f"group-{n}.example.com", "resource": "widgets"}]
    return json.dumps({"state_dir": "state",
                       "rules": [{"match": match, "block": True} for match in matches]})


def measure(stage: Stage, key: str) -> dict[str, Any]:
    row = table.ROWS[key]
    rows = {"none": row, "hundred": replace(row, role=replace(row.role, config=_hundred_rules()))}
    with contextlib.ExitStack() as stack:
        samplers = {name: stack.enter_context(table.sampler(stage, each, "kubefront"))
                    for name, each in rows.items()}
        costs = loads.take_turns(samplers, stage.settings.rounds, row.measure.factor)
    return {"costs": costs}
