"""Usage gives the same answers as rows, as blocks and as monthly totals."""

from types import SimpleNamespace

import numpy as np
import pytest
import sqlalchemy as sa
from pytest import approx

from nova_green.controller.housekeeping import NameKeeper, tidy
from nova_green.core.units import DAY_S
from nova_green.db import accounts, rates, usage, usage_blocks
from nova_green.db.usage import project_totals, purge_usage, usage_page
from nova_green.db.usage_blocks import Kind
from nova_green.db.usage_format import decode, encode
from nova_green.db.usage_report import Period, Question, usage_report
from nova_green.db.usage_rollup import close_days
from nova_green.db.usage_totals import refresh_totals
from nova_green.sharing.owners import Share
from tests.support.databases import upgraded_in_memory
from tests.support.usage import a_day, set_rate, settle, use

DAY = 20_819  # 2027-01-01
FORMS = {
    "rows": lambda database: None,
    "blocks": lambda database: close_days(database, DAY + 99),
    "months": lambda database: purge_usage(database, DAY + 99),
}


@pytest.fixture
def database():
    return upgraded_in_memory()


@pytest.fixture(params=FORMS)
def store(request):
    return FORMS[request.param]


def ask(database, amount="energy_kwh", by="project_id", **question):
    rows = usage_report(database, Question(by, 0, DAY + 9999, **question)).rows
    return {row[by]: row[amount] for row in rows}


def keep_house(database, day, keep_days=93):
    tidy(database, SimpleNamespace(keep_decisions=1, keep_usage_days=keep_days), (day + 0.5) * DAY_S)


def stored(database):
    with database.transaction() as connection:
        heads = usage_blocks.heads(connection)
        return {kind: list(days) for kind, days in heads.items() if days}, usage_blocks.open_days(connection)


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (Share.NONE, {"": 4, "p": 9, "q": 11}),
        (Share.RESERVED, {"p": 10, "q": 14}),
        (Share.USE, {"p": 10.8, "q": 13.2}),
    ],
)
def test_the_rows_add_up_to_the_clouds_energy(database, store, share, expected):
    a_day(database, DAY)
    store(database)
    assert ask(database, share=share) == approx(expected)
    assert ask(database, share=share, project_id="p") == approx({"p": expected["p"]})
    assert sum(ask(database, "metered_kwh", share=share).values()) == approx(11)
    assert ask(database, by="host") == approx({"metered": 8, "unmetered": 12, "asleep": 1, "empty": 3})


@pytest.mark.parametrize("form", ["rows", "blocks"])
def test_servers_get_their_hosts_estimate_and_their_share(database, form):
    a_day(database, DAY)
    FORMS[form](database)
    assert ask(database, by="server") == approx({"": 4, "s1": 6, "s2": 2, "s3": 3, "s4": 9})
    assert ask(database, by="server", share=Share.RESERVED, project_id="p") == approx({"s1": 6.5, "s3": 3.5})
    assert ask(database, by="host", project_id="q") == approx({"metered": 2, "unmetered": 9})


def test_each_day_is_shared_among_those_who_were_there(database, store):
    settle(database, DAY, h=("a", 5, 0))
    for day, project, idle_kwh in ((DAY + 1, "p", 1), (DAY + 2, "q", 10)):
        use(database, day, "g", project, project, 1.0, vcpu_h=1.0)
        settle(database, day, g=("a", 1, 1), h=("a", idle_kwh, 0))
    store(database)
    assert ask(database, share=Share.RESERVED) == approx({"": 5, "p": 2, "q": 11})


def test_servers_of_an_older_sampler_get_a_share_too(database):
    use(database, DAY, "old", "s1", "p", 1.0)
    use(database, DAY, "new", "s2", "q", 3.0, vcpu_h=48.0)
    use(database, DAY, "empty", "", "", 4.0)
    assert ask(database, share=Share.RESERVED) == approx({"p": 2, "q": 6})


def test_a_gap_in_metering_does_not_charge_a_server_for_sleep(database):
    use(database, DAY, "h", "s", "p", 2.0, vcpu_h=8.0)
    use(database, DAY, "h", "s", "p", 0.0, vcpu_h=2.0)
    settle(database, DAY, h=("a", 4, 2))
    assert ask(database) == approx({"p": 2.5, "": 1.5})


def test_what_rapl_misses_goes_to_the_hosts_servers_while_it_has_any(database):
    use(database, DAY, "h", "s", "p", 3.0, vcpu_h=8.0, is_partial=True)
    use(database, DAY, "h", "", "", 1.0, is_partial=True)
    settle(database, DAY, h=("a", 8, 0))
    assert ask(database) == approx({"p": 6, "": 2})


def test_an_account_that_began_during_the_day_takes_nothing_away(database, store):
    use(database, DAY, "h", "s", "p", 5.0)
    settle(database, DAY, h=("a", 1, 1))
    store(database)
    assert ask(database) == {"p": 5}


def test_rates_that_are_set_afterwards_apply(database, store):
    a_day(database, DAY)
    store(database)
    assert not any(ask(database, "priced_kwh").values())
    set_rate(database, "price_per_kwh", 0.1)
    set_rate(database, "price_per_kwh", 1.0, zone="b")
    set_rate(database, "pue", 2.0)
    rates.save_default_carbon(database, 250)
    assert ask(database, "cost") == approx({"": 0.8, "p": 7.2, "q": 18.4})
    assert ask(database, "cost", share=Share.RESERVED) == approx({"p": 7.4, "q": 19})
    assert ask(database, "co2_kg") == approx({"": 2, "p": 4.5, "q": 5.5})


def test_carbon_from_before_the_accounts_is_kept_and_later_carbon_can_be_corrected(database, store):
    use(database, DAY, "h", "s", "old", 1.0, co2_kg=0.05)
    use(database, DAY, "h", "s", "old", 2.0)
    use(database, DAY + 1, "h", "t", "new", 1.0, co2_kg=0.9)
    settle(database, DAY + 1, h=("a", 1, 1))
    store(database)
    assert ask(database, "co2_kg") == approx({"old": 0.05, "new": 0.9})
    set_rate(database, "carbon_g_per_kwh", 400)
    assert ask(database, "co2_kg") == approx({"old": 0.85, "new": 0.4})


def test_late_usage_counts_once_in_every_form(database, store):
    a_day(database, DAY)
    store(database)
    use(database, DAY, "late", "s1", "p", 0.5)
    for form in FORMS.values():
        form(database)
        assert ask(database) == approx({"": 4, "p": 9.5, "q": 11})


def test_a_revised_account_shows_at_once(database):
    a_day(database, DAY)
    close_days(database, DAY + 1)
    settle(database, DAY, unmetered=("b", 16, 0))
    for form in FORMS.values():
        form(database)
        assert ask(database) == approx({"": 4, "p": 10, "q": 14})


def test_a_day_that_is_packed_during_a_write_loses_nothing(database):
    use(database, DAY, "h", "s", "p", 1.0)
    packed = []

    @sa.event.listens_for(database.engine, "before_execute")
    def pack_first(connection, statement, *_):
        if statement is usage._ADD:
            packed.append(usage_blocks.pack_day(connection, DAY))

    use(database, DAY, "h", "s", "p", 2.0)
    assert packed and ask(database) == {"p": 3}


def test_housekeeping_packs_then_rolls_up_then_purges_the_accounts(database, monkeypatch):
    monkeypatch.setattr(usage_blocks, "PART_BYTES", 100)
    for day in range(DAY - 2, DAY + 3):
        a_day(database, day)
    keep_house(database, DAY + 2, keep_days=1)
    day, months = [DAY + 1], [DAY - 31, DAY]
    assert stored(database) == (
        dict.fromkeys((Kind.SERVERS, Kind.PROJECT_DAY, Kind.HOST_DAY), day)
        | dict.fromkeys((Kind.PROJECT_MONTH, Kind.HOST_MONTH), months)
        | {Kind.NAMES: [DAY]},
        [DAY + 2],
    )
    assert {one.day for one in accounts.host_totals(database, 0, DAY + 9)} == {DAY + 1, DAY + 2}
    report = usage_report(database, Question("project_id", DAY - 1, DAY + 9, "p", Period.MONTH))
    assert [(row["period"], row["energy_kwh"]) for row in report.rows] == [("2026-12", 18), ("2027-01", 27)]
    assert (report.first_day, report.kept_since) == (DAY - 2, DAY - 2)
    assert usage_report(database, Question("server", 0, DAY)).kept_since == DAY + 1
    [row] = usage_page(database, "server", (0, DAY + 9), "s1", 9, host="metered")
    assert (row["server"], row["project_id"], row["energy_kwh"]) == ("s2", "q", 4)


def test_totals_stand_still_rather_than_fall(database):
    a_day(database, DAY)
    assert project_totals(database) == [("p", "", 10, None, None), ("q", "", 14, None, None)]
    set_rate(database, "price_per_kwh", 100.0)
    refresh_totals(database)
    settle(database, DAY, unmetered=("b", 8, 0))
    refresh_totals(database)
    assert project_totals(database)[0] == ("p", "", 10, None, approx(1000))
    a_day(database, DAY + 1)
    set_rate(database, "price_per_kwh", 1.0)
    refresh_totals(database)
    assert project_totals(database)[0] == ("p", "", 19, None, approx(19))


def test_months_go_after_ten_years_and_stay_in_the_totals(database):
    set_rate(database, "price_per_kwh", 2.0)
    a_day(database, DAY)
    for day, kept_kwh in ((DAY + 3660, 10), (DAY + 3700, 2)):
        use(database, day, "h", "s", "p", 1.0)
        keep_house(database, day)
        assert ask(database)["p"] == kept_kwh
    keep_house(database, day)
    assert project_totals(database) == [("p", "", 12, None, approx(24)), ("q", "", 14, None, approx(28))]


def test_a_deleted_project_keeps_its_name_and_keystone_is_seldom_asked(database):
    keystone, asked = {"p": "physics", "q": "quarry"}, []
    keeper = NameKeeper(database, lambda projects: asked.append(set(projects)) or keystone)
    a_day(database, DAY)
    refresh_totals(database)
    keeper.refresh(0)
    keystone = {"p": "Physik", "r": "new"}
    keeper.refresh(300)
    assert len(asked) == 1
    use(database, DAY, "h", "s", "r", 1.0)
    refresh_totals(database)
    keeper.refresh(600)
    assert [one.project_name for one in project_totals(database)] == ["Physik", "quarry", "new"]
    keeper.refresh(600 + 3600)
    assert len(asked) == 3


def test_a_block_rounds_nothing():
    random = np.random.default_rng(0)
    energy_kwh = random.random(50)
    sheet = {
        "server": random.integers(2**31, size=50),
        "energy_kwh": energy_kwh,
        "rated_kwh": energy_kwh * random.choice([0, 0.3, 1], 50),
        "co2_kg": np.zeros(50),
    }
    read, names = decode(encode(sheet, ["", "a\nü"]))
    np.testing.assert_equal(read, sheet)
    assert names == ["", "a\nü"]
