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
