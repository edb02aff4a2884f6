from nova_green.core.records import Move, MoveState
from nova_green.db import settings
from nova_green.db.moves import save_move


def test_plan_show_gives_the_remedies_of_open_moves_and_the_unmovable_servers(cli, database, now_s):
    failed, cleared = (
        save_move(database, Move("s", "a", "b", now_s, 0, state=MoveState.FAILED, cleared=hosts), leader=None)
        for hosts in ([], ["a", "b"])
    )
    unmovable = [{"host": "a", "reason": "server t cannot be moved: it is locked"}]
    plan = {"time_s": now_s, "mode": "act", "suspended": [], "saving_w": 0, "moves": 0, "drains": []}
    plan |= {"unmovable": unmovable, "remedies": {str(failed.id): "Reset it.", str(cleared.id): "Too late."}}
    settings.save_setting(database, settings.PLAN, plan)
    said = cli("plan", "show").err
    assert "Reset it." in said and "Too late." not in said and "--unmovable" in said
    assert cli("plan", "show", "--unmovable").out == unmovable


def test_blocker_list_has_a_row_for_each_server(cli, database, now_s):
    assert "have not been looked at" in cli("blocker", "list").err
    hosts = [
        {"host": name, "kwh_per_year": kwh, "count": 1, "other_reasons": others}
        | {"servers": [{"server": f"on {name}", "reason": "it is locked"}]}
        for name, kwh, others in (("a", 900, []), ("b", None, ["it has no BMC"]))
    ]
    plan = {"time_s": now_s, "mode": "advise", "suspended": [], "saving_w": 0, "moves": 0, "drains": []}
    settings.save_setting(database, settings.PLAN, plan | {"blockers": {"count": 3, "hosts": hosts}})
    listed = cli("blocker", "list")
    assert [(row["server"], row["kwh_per_year"]) for row in listed.out] == [("on a", 900), ("on b", None)]
    assert "The first 2 are shown" in listed.err and "b would stay awake: it has no BMC" in listed.err
    assert [row["reason"] for row in cli("blocker", "list", "--host", "b").out] == ["it is locked"]
    assert cli("plan", "show").out == []
