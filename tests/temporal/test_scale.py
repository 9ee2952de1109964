"""Runs that would break Temporal's limits if they went through it as they are."""

import random
import shutil

import pytest

from support.documents import ANY, INT, TEXT, alone, document, edge, fan, increment, script

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]
TEN_MB = 10_000_000
LARGE = alone(script("a", "import os; return os.urandom(10**6).hex()", outputs={"r": TEXT}))


def test_a_10_mb_value_goes_in_through_and_out(serve, tmp_path):
    text = random.Random(1).randbytes(TEN_MB // 2).hex()
    (tmp_path / "text.txt").write_text(text)
    nodes = [
        script("flip", "return text[::-1]", {"text": TEXT}, {"text": TEXT}),
        script("pick", "return text[at]", {"text": TEXT, "at": INT}, {"letter": TEXT}),
    ]
    edges = [
        edge("$in", "flip", "text"),
        edge("flip", "pick", "text"),
        edge("$in", "pick", "places:at", fan_out="places"),
        edge("flip", "$output", "text"),
        edge("pick", "$output", "letter"),
    ]
    inputs = {"in_schema": {"text": TEXT, "places": {"type": "array"}}, "state": {"places": list(range(50))}}
    cluster = serve(document(nodes, edges, **inputs), f"--storage=file://{tmp_path}/shared", workers=2)
    output = cluster.run(f"--input-file=text={tmp_path / 'text.txt'}").output
    assert output == {"text": text[::-1], "letter": list(text[::-1][:50])}
    # The items share their copy.
    assert sum(file.stat().st_size for file in (tmp_path / "shared").glob("*/*")) < 10 * TEN_MB


def test_many_values_just_below_the_size_that_is_stored(serve, own_server):
    worker = script("w", "return x", {"x": ANY}, {"x": ANY})
    items = [f"{number}" + '"' * 16_000 for number in range(200)]
    assert serve(fan(worker, items)).run(timeout=600).output == {"results": items}


@pytest.mark.parametrize("count", [pytest.param(600, id="short"), pytest.param(5000, id="full")])
def test_a_wide_fan_out(serve, own_server, count):
    cluster = serve(fan(increment("w"), list(range(count))), workers=2)
    assert cluster.run(timeout=1400).output == {"results": list(range(1, count + 1))}
    assert len(cluster.show()["activations"]) == count + 1


def test_a_full_loop_continues_as_new_under_temporals_own_limits(serve, own_server):
    edges = [edge("$in", "a", "x"), edge("a", "a", "x", loop={"max": 799}), edge("a", "$output", "x")]
    cluster = serve(document([increment("a")], edges, state={"x": 0}))
    assert cluster.run(timeout=1400).output == {"x": 800} and cluster.has_continued_as_new()


def test_a_guard_that_computes_for_seconds_is_not_taken_for_a_deadlock(serve):
    make = script("make", "return [{'n': n} for n in range(300_000)]", outputs={"rows": {"type": "array"}})
    edges = [edge("make", "$output", {"$.rows[?(@.n > 299998)].n": "last"})]
    assert serve(document([make], edges)).run(timeout=600).output == {"last": [299_999]}


def test_a_client_that_cannot_see_the_storage_is_told_so_and_loses_nothing(serve, tmp_path):
    cluster = serve(LARGE, f"--storage={tmp_path / 'shared'}")
    blind = cluster.run(env={"FLOW_STORAGE": str(tmp_path / "mounted")})
    assert blind.exit_code == 1 and "cannot read from the storage" in blind.envelope["message"]
    shutil.move(tmp_path / "shared", tmp_path / "mounted")
    assert len(cluster.resume(env={"FLOW_STORAGE": str(tmp_path / "mounted")}).output["r"]) == 2 * 10**6
