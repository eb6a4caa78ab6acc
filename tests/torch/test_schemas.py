"""Compares simgpu's model of what PyTorch's kernels write with the schemas of their operators."""

from pathlib import Path


def test_every_argument_that_a_schema_writes_gets_a_new_version(simulate):
    program = Path(__file__).with_name("schemas.py")
    outcomes = simulate(program, MEMSHIM_MODE="off", SIMGPU_DATA=0).result()
    ran = {name: unwritten for name, unwritten in outcomes.items() if unwritten is not None}
    assert len(ran) > 0.85 * len(outcomes) > 700
    for name in ("_fused_adamw_.default", "_foreach_lerp_.Scalar", "index_put_.default", "mm.out"):
        assert f"aten.{name}" in ran
    assert {name: unwritten for name, unwritten in ran.items() if unwritten} == {
        # The CUDA implementations do not use these arguments.
        "aten._batch_norm_with_update.out": ["reserve"],
        "aten.log_sigmoid_forward.output": ["buffer"],
        # This operator ran only with training=False, when it reads the running statistics and does
        # not write them.
        "aten._native_batch_norm_legit.out": ["running_mean", "running_var"],
    }
