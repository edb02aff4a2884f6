import pytest

from nova_green import conf as options
from nova_green.conf.mistakes import refuse, value_mistakes
from nova_green.conf.reloading import read_as
from nova_green.conf.spelling import for_our_services, name_mistakes, warn_inside_nova
from nova_green.errors import InputError
from tests.support.data import ROOT, public_file

LOGIN = "[green_nova]\nauth_type = password\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "green.conf").write_text(text)
        return read_as("nova-green-controller", [f"--config-file={tmp_path}/green.conf"])

    return read


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[green_activation]\nbefore_sleep_comand = /bin/false", "did you mean before_sleep_command?"),
        ("[green_activation]\nmin-on-s = 1", "did you mean min_on_s?"),
        ("[green_activation]\nMode = act", "did you mean mode?"),
        ("[GREEN_POOLS]\nmax_vcpu = 1", "did you mean max_vcpus?"),
        ("[green_activation]\nno_such_thing = 1", "has no option no_such_thing"),
        ("[green_controller]\nbefore_sleep_command = x", "belongs in [green_activation]"),
        ("[green]\nbefore_sleep_command = x", "belongs in [green_activation]"),
        ("[green_site]\nbefore_sleep_comand = x", "before_sleep_command in [green_activation]?"),
        ("[green_controller]\ntransport_url = x", "belongs in [DEFAULT]"),
        ("[green_activation]\ninventory = a\n  mode = act", "mode is indented"),
        ("[green_database]\nconection = x", "did you mean connection?"),
        (f"{LOGIN}pasword = x", "did you mean password?"),
        ("[green_nova]\nauth_typ = password", "did you mean auth_type?"),
        ("[green_nova]\nauth_type = v3applicationcredential\napplication_credential_secrt = x", "_secret?"),
        ("[green_activaton]\nmode = act", "did you mean [green_activation]?"),
        ("[gren_activation]\nmdoe = act", "did you mean [green_activation]?"),
        ("[green-jobs]\naccept = false", "did you mean [green_jobs]?"),
        ("[ green_site ]\nfile = x", "did you mean [green_site]?"),
        ("[green_sites]\nfile = x\n[green_site]", "did you mean [green_site]?"),
        ("[nova_green_database]\nconnection = x", "did you mean [green_database]?"),
        ("[green_db]\nconnection = x", "did you mean [green_database]?"),
        ("[consolidation]\nmode = act", "did you mean [green_consolidation]?"),
        ("[green_sleep]\nmode = act\ninventory = x", "did you mean [green_activation]?"),
    ],
)
def test_an_evident_mistake_is_refused_with_the_likely_name(read, text, words):
    with pytest.raises(InputError, match=r"green\.conf") as caught:
        refuse(for_our_services(name_mistakes(read(text))))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "[DEFAULT]\nlog_options = false\nbackdoor_port = 1\nnotification_topics = a",
        "[database]\nconnection = x\n[greenlet]\na = 1",
        "[api]\nbind_host = x\n[nova]\nauth_type = password\n[metrics]\nweight_multiplier = 1",
        "[green]\nmode = shadow\n[green_sampler]\nmeter = ipmi\n[nova_green]\nallow_bookings = true",
        f"{LOGIN}timeout_s = 1\nuser_name = u\ntenant_name = p\nsplit_loggers = 1\nservice_type = compute",
        "[green_nova]\nauth_type = v3applicationcredential\napplication_credential_id = i\nusername = left",
        "[green_nova]\nauth_section = green_nova2\n[green_nova2]\nauth_type = password\npassword = p",
        (ROOT / "etc/nova-green.conf.sample").read_text().replace("\n#mode", "\nmode"),
        (ROOT / "nova_green/demo/nova.conf").read_text(),
    ],
    ids=range(9),
)
def test_what_is_right_or_not_ours_passes_in_silence(read, text):
    assert name_mistakes(read(text)) == []


def test_a_real_nova_conf_passes_in_silence(read):
    assert name_mistakes(read(public_file("openstack/nova.conf.juju-compute").read_text())) == []


@pytest.mark.parametrize(
    "text",
    [
        f"{LOGIN}auth_uri = x",
        f"{LOGIN}os_region_name = x",
        f"{LOGIN}memcached_servers = x",
        "[green_database]\nmax_pool_size = 5",
        "[green_sampler]\nmetre = ipmi",
        "[green_samplr]\nmeter = ipmi",
        "[DEFAULT]\nbefore_sleep_command = x",
        "[green_activation]\n[green_activation_old]\nmode = act",
        "[green_activaton]",
        "[green_something]\nelse = 1",
    ],
)
def test_a_doubt_is_only_a_warning(read, text, caplog):
    [doubt] = refuse(for_our_services(name_mistakes(read(text))))
    assert doubt in caplog.text


def test_any_slip_of_one_key_in_any_name_is_found(read):
    def slips(name):
        middle = len(name) - 2
        return name[:middle] + name[middle + 1 :], name[:middle] + name[:-3:-1], name + name[-1]

    for module in options.MODULES:
        group, names = module.GROUP.name, [option.dest for option in module.OPTS]
        wrong = {slip for name in names for slip in slips(name)} - set(names)
        found = name_mistakes(read("\n".join([f"[{group}]", *(f"{slip} = 1" for slip in wrong)])))
        assert len(found) == len(wrong) and all("did you mean" in one.text for one in found), group
        assert all(one.is_certain for one in found), group
        for slip in set(slips(group)) - {group}:
            [found] = name_mistakes(read(f"[{slip}]\n{names[0]} = 1"))
            assert found.is_certain and f"[{group}]?" in found.text


def test_the_files_of_a_directory_are_checked(tmp_path):
    (tmp_path / "10.conf").write_text("[green_jobs]\nacept = false")
    (tmp_path / "20.conf.orig").write_text("[green_jobs]\nnot_read = false")
    [found] = name_mistakes(read_as("nova-green-controller", [f"--config-dir={tmp_path}"]))
    assert found.text == f"{tmp_path}/10.conf: [green_jobs] has no option acept (did you mean accept?)"


@pytest.mark.parametrize(
    "text",
    [
        "[green_database]\nconection = mysql://me:hunter2@db/green",
        "[green_database]\nconnection hunter2=x",
        "[green_database]\nhunter2==",
        "[green_database]\nconnection = mysql://me:a$hunter2@db/green",
        "[green_database]\ntimeout_s = 1\n connection = hunter2",
        "[green_nova]\npassword hunter2",
    ],
)
def test_no_secret_is_shown(read, text):
    with pytest.raises(InputError) as caught:
        conf = read(text)
        refuse([*name_mistakes(conf), *value_mistakes(conf, options.database)])
    assert "hunter2" not in str(caught.value)


def test_inside_nova_nothing_is_raised(read, tmp_path, caplog):
    conf = read("[green]\nload_limit = 50")
    warn_inside_nova(conf)
    assert "did you mean load_limit_pct?" in caplog.text
    (tmp_path / "green.conf").unlink()
    warn_inside_nova(conf)
    assert "were not checked" in caplog.text
