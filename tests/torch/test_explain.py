"""Compares the report of a PyTorch job with PyTorch's own counts."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from conftest import ROOT, SCHEMA

MODELS = Path(__file__).with_name("models.py")
WORKLOADS = ROOT / "tools/bench/workloads.py"
TWO_RANKS = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2)
STATE = ("parameter_bytes", "gradient_bytes", "optimizer_bytes")
LARGE = {"SIMGPU_DATA": 0, "SIMGPU_MEMORY": "160GiB", "MEMSHIM_HOST_LIMIT": "128GiB"}


def assert_counts(report, counted):
    for role in STATE:
        assert report["roles"][role] == pytest.approx(counted[role], rel=0.02), role


def line_with(text):
    lines = MODELS.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize(
    ("variant", "variables"),
    [
        ("fused", {"MEMSHIM_MODE": "observe"}),
        ("sgd", {}),
        ("sgd_momentum", {"MEMSHIM_DEVICE_LIMIT": "256MiB"}),
        ("bf16", {}),
        ("frozen", {}),
        ("accumulation", {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}),
        ("resumed", {}),
        ("resident", {}),
        ("hugging_face", {}),
    ],
)
def test_roles_match_pytorchs_count(simulate, variant, variables):
    run = simulate(MODELS, variant, SIMGPU_DATA=0, **variables)
    report, counted = run.report(), run.counted()
    assert_counts(report, counted)
    assert report["stats"]["peak_tensor_bytes"] == counted["peak_tensor_bytes"]
    assert report["roles"]["kind"] == "training"
    assert report["roles"]["passes_per_step"] == (3 if variant == "accumulation" else 1)
    assert report["roles"]["updated_parameter_bytes"] == pytest.approx(
        counted["gradient_bytes"], rel=0.02
    )
    assert (report["steps"]["count"], report["layer_count"]) == (4, 6)
    at_peak = report["roles"]["at_peak"]
    assert sum(at_peak.values()) - at_peak["idle_cache_bytes"] == counted["peak_tensor_bytes"]


def test_one_step_is_enough(simulate):
    run = simulate(MODELS, "adam", 8, 1, SIMGPU_DATA=0)
    assert_counts(run.report(), run.counted())


def test_inference_has_no_gradients_and_says_so(simulate):
    run = simulate(MODELS, "inference", SIMGPU_DATA=0)
    report = run.report()
    assert_counts(report, run.counted())
    assert report["roles"]["kind"] == "inference"
    assert "no gradients" in report["roles"]["note"]


def test_without_tensor_events_it_says_what_is_coarser(simulate):
    run = simulate(MODELS, "adam", SIMGPU_DATA=0, MEMSHIM_TENSORS="off")
    roles = run.report()["roles"]
    assert roles["basis"] == "allocations" and "roles are not known" in roles["note"]
    assert all(roles[role] is None for role in STATE)
    run = simulate(MODELS, "adam", SIMGPU_DATA=0, PYTORCH_ALLOC_CONF="backend:cudaMallocAsync")
    assert_counts(run.report(), run.counted())
    assert run.report()["roles"]["idle_cache_bytes"] is None


def test_stage_1_is_as_predicted_and_is_recognised(simulate):
    plain = simulate(MODELS, "adam", SIMGPU_DATA=0).report()
    (predicted,) = (w for w in plain["zero"]["other_world_sizes"] if w["world_size"] == 2)
    run = simulate(*TWO_RANKS, MODELS, "zero", SIMGPU_DATA=0, SIMGPU_DEVICES=2)
    for rank in range(2):
        report, counted = run.report(rank), run.counted(rank)
        assert_counts(report, counted)
        held = pytest.approx(sum(counted[role] for role in STATE), rel=0.05)
        assert predicted["stages"][1]["bytes_per_device"] == held
        assert report["zero"]["stages"][1]["bytes_per_device"] == held
        assert (report["zero"]["world_size"], report["zero"]["observed_stage"]) == (2, 1)


@pytest.mark.parametrize(("variant", "stage"), [("bucket_views", 0), ("fsdp", 3)])
def test_other_distributed_runs_are_recognised(simulate, variant, stage):
    run = simulate(*TWO_RANKS, MODELS, variant, SIMGPU_DATA=0, SIMGPU_DEVICES=2)
    report, counted = run.report(), run.counted()
    assert_counts(report, counted)
    assert report["zero"]["observed_stage"] == stage
    held = sum(counted[role] for role in STATE)
    assert report["zero"]["stages"][stage]["bytes_per_device"] == pytest.approx(held, rel=0.02)


def test_call_sites_name_the_lines_and_the_native_frames(simulate):
    # The profile studies only the early launches in detail, and most of these 40 steps come later.
    report = simulate(MODELS, "adam", 16, 40, SIMGPU_DATA=0, MEMSHIM_DEVICE_LIMIT="640MiB").report()
    top = report["call_sites"]["by_peak"][0]
    assert top["python"] == {
        "file": str(MODELS),
        "line": line_with("the line that allocates most"),
        "function": "forward",
    }
    assert top["role"] == "activation" and top["allocations"] >= 40 * 6 * 2
    assert any("addmm" in (frame["symbol"] or "") for frame in top["stack"])
    by_line = {site["python"]["line"]: site for site in report["call_sites"]["by_peak"]}
    assert by_line[line_with("optimizer.step()")]["role"] == "optimizer"
    backward = [site for site in report["call_sites"]["by_peak"] if site["in_backward"]]
    assert [site["python"]["line"] for site in backward] == [line_with("loss.backward()")]
    moved = report["stats"]["bytes_to_host"] + report["stats"]["bytes_to_device"]
    assert (
        0.7 * moved < sum(site["moved_bytes"] for site in report["call_sites"]["by_moved"]) <= moved
    )
    assert report["checkpoint_count"] > 0 and report["compute"]["steps"] == 40


def test_a_path_of_any_bytes_stays_text(simulate, tmp_path):
    script = tmp_path / 'a"<b>\x1b\udcff.py'
    script.write_text("import torch\nx = torch.zeros(1 << 20, device='cuda')\n")
    (site,) = simulate(script).report()["call_sites"]["by_peak"]
    assert site["python"]["file"].endswith('a"<b>\x1b\ufffd.py') and site["python"]["line"] == 2


def test_reading_modules_runs_none_of_the_programs_code_and_keeps_nothing_alive(simulate):
    program = """if True:
    import gc, json, time, weakref, torch

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            calls.append(getattr(function, "__name__", ""))
            return function(*arguments, **keywords or {})

    calls = []
    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(3))).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    with Spy():
        for _ in range(3):
            model(torch.ones(8, 512, device="cuda")).sum().backward()
            optimizer.step()
    peak, known = torch.cuda.max_memory_allocated(), [weakref.ref(model), weakref.ref(optimizer)]
    del model, optimizer
    gc.collect()
    print(json.dumps([calls, peak, [each() is None for each in known]]))
    time.sleep(0.1)
    """
    run = simulate("-W", "error::UserWarning", "-c", program)
    assert run.report()["modules"][0]["parameter_bytes"] == 3 * 513 * 512 * 4
    assert run.result() == simulate("-c", program, MEMSHIM_MODE="off").result()
    assert run.result()[2] == [True, True]


def test_ctrl_c_leaves_a_report(simulate):
    program = "import torch; x = torch.empty(1 << 20, device='cuda'); raise KeyboardInterrupt"
    assert simulate("-c", program).report(status=-2)["stats"]["peak_tensor_bytes"] == 4 << 20


def test_out_of_memory_says_which_budget_and_what_holds_it(simulate):
    limits = {"MEMSHIM_DEVICE_LIMIT": "256MiB", "MEMSHIM_HOST_LIMIT": "256MiB"}
    run = simulate(MODELS, "adam", 32, SIMGPU_DATA=0, **limits)
    report = run.report(status=1)
    assert report["out_of_memory"]["budget"] == "host_limit"
    assert report["out_of_memory"]["holders"][0]["python"]["function"] == "forward"
    assert "MEMSHIM_HOST_LIMIT=" in report["recommendations"][0]["change"]
    assert re.search(
        r"was held: activations .* parameters 64.1 MiB.* from models.py:\d+", run.stderr
    )


def test_the_gpts_report_predicts_other_limits(simulate):
    report = simulate(WORKLOADS, "gpt", MEMSHIM_DEVICE_LIMIT="56GiB", **LARGE).report()
    assert report["offload_cost"]["pcie_bound"] and report["offload_cost"]["cause"] == "bursts"
    parts = report["partitions"]
    assert [part["first_layer"] for part in parts] == [0] + [
        p["last_layer"] + 1 for p in parts[:-1]
    ]
    assert parts[-1]["last_layer"] == 23 and all(part["bytes"] <= 56 << 30 for part in parts)
    row = report["what_if"][5]
    other = simulate(WORKLOADS, "gpt", MEMSHIM_DEVICE_LIMIT=row["device_limit_bytes"], **LARGE)
    traffic = other.report()["offload_cost"]["traffic_bytes_per_step"]
    assert row["expected_bytes_per_step"] == pytest.approx(traffic, rel=0.15)


@pytest.mark.parametrize("sample", sorted((ROOT / "tests/formats").glob("report-*.json")))
def test_the_schema_takes_every_sample_and_refuses_a_wrong_field(sample):
    report = json.loads(sample.read_text())
    jsonschema.validate(report, SCHEMA)
    report["stats"]["bytes_to_host"] = "many"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, SCHEMA)


def test_every_field_is_in_the_manual():
    def names(schema):
        for key, value in schema.items():
            if key == "properties":
                yield from value
            if isinstance(value, dict):
                yield from names(value)

    manual = (ROOT / "docs/report.md").read_text()
    assert {name for name in names(SCHEMA) if not re.search(rf"[`.]{name}[`.\[]", manual)} == set()
