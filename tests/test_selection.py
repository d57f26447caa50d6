"""Which stored winner a call gets."""

import pytest

from support import set_winners, sql

WIDE = {"workgroup": 64, "vector": 4, "unroll": 2}
OTHER = {"workgroup": 128, "vector": 4, "unroll": 4}
TILES = {"workgroup": 32, "tile_m": 32, "tile_n": 16, "tile_k": 8, "thread_m": 4, "lanes_n": 4}


@pytest.fixture
def logged(vk, database, printed, monkeypatch):
    """Opens a device on these winners, does some work, and returns the last line logged."""
    monkeypatch.setenv("VKERN_LOG", "select")

    def last_line(winners, work):
        if winners is not None:
            set_winners(database, winners)
        with vk.Device(database=database) as gpu:
            result = work(gpu)
            vk.call("device_wait", gpu)
            del result
        return printed().splitlines()[-1]

    return last_line


@pytest.fixture
def adding(vk):
    def make_work(count, offset=0):
        def work(gpu):
            a, b = (gpu.array([2] * (count + offset)).slice(0, offset, count) for _ in range(2))
            assert (vk.add(a, b).read() == 4).all()

        return work

    return make_work


def test_the_nearest_problem_serves(logged, adding):
    winners = {"map f32 1000 op=add": WIDE, "map f32 16000 op=add": OTHER}
    assert logged(winners, adding(2000)) == (
        "vkern: map f32 2000 op=add -> workgroup=64 vector=4 unroll=2 tile=0 "
        "(user: tuned at map f32 1000 op=add)"
    )
    assert "tuned at map f32 16000 op=add" in logged(winners, adding(9000))


def test_a_distant_problem_says_nothing(vk, logged):
    def multiply(gpu):
        vk.matmul(gpu.empty((64, 64)), gpu.empty((64, 64)))

    assert "(user" in logged({"matmul f32 96x96x96": TILES}, multiply)
    assert "(fallback: no valid winner" in logged({"matmul f32 4096x4096x4096": TILES}, multiply)


def test_a_winner_for_short_rows_does_not_serve_longer_ones(vk, logged):
    config = {"workgroup": 128, "vector": 4, "lanes": 1, "unroll": 2, "steps": 1}
    winners = {"reduce f32 1024x8 op=sum axis=1": config}
    assert "(user" in logged(winners, lambda gpu: vk.reduce(gpu.empty((512, 8)), "sum", 1))
    assert "(fallback" in logged(winners, lambda gpu: vk.reduce(gpu.empty((512, 16)), "sum", 1))


def test_a_misaligned_view_never_gets_wide_loads(vk, logged, adding):
    line = logged({"map f32 1000 op=add": WIDE}, adding(1000, offset=1))
    assert "map f32 1000 op=add align=4/4/16 -> " in line
    assert "(fallback" in line

    def into_a_view(gpu):
        vk.copy(gpu.empty(1000), gpu.empty(1001).slice(0, 1, 1000))

    line = logged({"map f32 1000 op=copy align=16/4": WIDE}, into_a_view)
    assert "map f32 1000 op=copy align=16/4 -> " in line
    assert "vector=1" in line


def test_a_copys_winner_serves_no_function(vk, logged):
    winners = {"map f32 1000 op=copy": OTHER}
    assert "(user" in logged(winners, lambda gpu: vk.map("mul", gpu.empty(1000), 2.0))
    assert "(fallback" in logged(winners, lambda gpu: vk.map("erf", gpu.empty(1000)))
    assert "(fallback" in logged(winners, lambda gpu: vk.map("lt", gpu.empty(1000), 2.0))


@pytest.mark.parametrize(
    "config",
    [
        {**WIDE, "workgroup": 65},
        {**WIDE, "workgroup": 1e30},
        {**WIDE, "unroll": 0},
        {**WIDE, "vector": 4.5},
        {**WIDE, "vector": "4"},
        {**WIDE, "from_the_future": 1},
        "",
        "{}",
        "[64, 4, 2]",
        '{"workgroup": 64',
        "[" * 900,
    ],
    ids=lambda config: str(config)[:60],
)
def test_rows_are_not_trusted(logged, adding, config):
    winners = {"map f32 1000 op=add": config, "map f32 1100 op=add": OTHER}
    assert "tuned at map f32 1100 op=add" in logged(winners, adding(1000))


def test_problems_from_a_later_release_are_kept_and_skipped(logged, adding, database):
    later = ["map f32 1000 op=add colour=red", "map f16 1000 op=add", "wavelet c64 256", "map ", ""]
    assert "(fallback" in logged(dict.fromkeys(later, WIDE), adding(1000))
    assert sql(database, "SELECT count(*) FROM winners") == [(len(later),)]


def test_another_models_winners_do_not_serve_and_another_drivers_do(logged, adding, database):
    set_winners(database, {"map f32 1000 op=add": WIDE})
    sql(database, "UPDATE devices SET driver = 'an older one'")
    assert "(user" in logged(None, adding(1000))
    sql(database, "UPDATE devices SET model_id = model_id + 1")
    assert "(fallback" in logged(None, adding(1000))


def test_this_drivers_winner_comes_before_anothers(logged, adding, database):
    set_winners(database, {"map f32 1000 op=add": WIDE})
    sql(
        database,
        "INSERT INTO devices SELECT 2, vendor_id, model_id, name, 'x', '', '' FROM devices",
    )
    copied = "2, problem, shader_hash, '{\"workgroup\": 128}', 1e-9, '2099'"
    sql(database, f"INSERT INTO winners SELECT {copied} FROM winners")
    assert "workgroup=64" in logged(None, adding(1000))


def test_winners_are_read_at_opening_and_on_request(vk, logged, adding, database, printed):
    def work(gpu):
        set_winners(database, {"map f32 1000 op=add": OTHER})
        adding(1000)(gpu)
        assert "workgroup=64" in printed()
        vk.call("device_reload_profile", gpu)
        adding(1000)(gpu)
        assert "workgroup=128" in printed()
        database.write_bytes(b"damaged" * 999)
        with pytest.raises(vk.Error, match="damaged"):
            vk.call("device_reload_profile", gpu)
        adding(1001)(gpu)

    assert "workgroup=128" in logged({"map f32 1000 op=add": WIDE}, work)


def test_a_transposes_winner_serves_no_second_input(vk, logged):
    winners = {"map f32 64x64 op=copy strides=1,64/64,1": {**OTHER, "tile": 64}}

    def turned(gpu):
        return gpu.empty((64, 64)).transpose()

    assert "(user" in logged(winners, lambda gpu: vk.map("mul", turned(gpu), 2.0))
    assert "(fallback" in logged(winners, lambda gpu: vk.add(turned(gpu), gpu.empty((64, 64))))
