"""Options and sections that nothing reads, which oslo.config passes over without a word.

A file may be shared with Nova or copied from it, so a name is a certain mistake only if it is evidently ours.
"""

import contextlib
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from oslo_config import cfg

from nova_green import conf as options
from nova_green.conf.files import Section, sections_of
from nova_green.conf.mistakes import EVIDENT_LIKENESS, Mistake, did_you_mean, likely

LOG = logging.getLogger(__name__)

NOVA, DATABASE, API = options.nova.GROUP.name, options.database.GROUP.name, options.api.GROUP.name
IN_NOVA = (options.green.GROUP.name, options.sampler.GROUP.name)
# What comes along when [database] or a section of credentials is copied from nova.conf.
COPIED = {
    DATABASE: re.compile(
        r"(sqlite|mysql|db|pool|max|min|slave|asyncio)_\w+|backend|retry_interval|use_db_reconnect|idle_timeout"
        r"|connection_(debug|trace|parameters|recycle_time)"
    ),
    NOVA: re.compile(r"auth_(uri|version|host|port)|os_(region_name|interface)|url|(project|user)_domain"),
}
IN_DEFAULT = ("transport_url", "debug", "log_file", "log_dir", "graceful_shutdown_timeout")
# Nova or a library has an option of the same name.
NOT_ONLY_OURS = ("weight_multiplier", "notification_topics")

Known = Mapping[str, Collection[str]]  # the names of options, by group


def name_mistakes(conf: cfg.ConfigOpts) -> list[Mistake]:
    sections = sections_of(conf)
    known = _known_names(sections)
    # The operator chooses the names of these sections.
    chosen = {
        name.strip().lower()
        for option in ("auth_section", "config_source")
        for section in sections
        for value in section.options.get(option, ())
        for name in value.strip("\"'").split(",")
    }
    found: list[Mistake] = []
    for section in sections:
        if section.name in known:
            found += _in_our_group(section, known, _given(sections, section.name))
        elif section.name not in chosen:
            found += _in_another_section(section, known, {one.name for one in sections})
    return [*dict.fromkeys(found)]


def for_our_services(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """The controller and the API do not stop for a group that only Nova's services read."""
    return [one._replace(is_certain=one.is_certain and one.group not in IN_NOVA) for one in mistakes]


def warn_inside_nova(conf: cfg.ConfigOpts) -> None:
    """Never raises, as no mistake in our options may stop a service of Nova."""
    try:
        for mistake in name_mistakes(conf):
            LOG.warning("%s", mistake.text)
    except Exception as error:
        LOG.warning("The names of nova-green's options were not checked: %s", error)


def _given(sections: Sequence[Section], name: str) -> dict[str, list[str]]:
    return {key: values for one in sections if one.name == name for key, values in one.options.items()}


def _known_names(sections: Sequence[Section]) -> Known:
    known = {module.GROUP.name: _names(module.OPTS) for module in options.MODULES}
    if given := _given(sections, NOVA):
        auth_types = [value.strip("\"'") for value in given.get("auth_type", given.get("auth_plugin", ()))]
        known[NOVA] |= _names(_keystoneauth_options(auth_types))
    return known


def _names(opts: Iterable[cfg.Opt]) -> set[str]:
    return {name for one in opts for name in (one.dest, *(old.name for old in one.deprecated_opts)) if name}


def _keystoneauth_options(auth_types: Sequence[str]) -> Iterator[cfg.Opt]:
    try:
        from keystoneauth1 import exceptions, loading
    except ImportError:
        return
    yield from loading.get_session_conf_options()
    yield from loading.get_adapter_conf_options()
    # Those of a password often stay in the file after a change to another plugin.
    for auth_type in {"password", *auth_types}:
        with contextlib.suppress(exceptions.NoMatchingPlugin):
            yield from loading.get_auth_plugin_conf_options(auth_type)


def _in_our_group(section: Section, known: Known, given: Collection[str]) -> Iterator[Mistake]:
    group, place = section.name, f"{section.file}: [{section.name}]"
    for name, values in section.options.items():
        if name not in known[group]:
            yield _unknown_option(name, group, place, known, given)
        for swallowed in re.findall(r"\n(\w+)\s*=", " ".join(values)):
            if swallowed in known[group]:
                text = f"{place} {swallowed} is indented, so it is read as part of the option above it"
                yield Mistake(text, group=group)


def _unknown_option(name: str, group: str, place: str, known: Known, given: Collection[str]) -> Mistake:
    plain = _plain(name)
    if group in COPIED and COPIED[group].fullmatch(name):
        return Mistake(f"{place} {name} has no effect", False, group)
    near = likely(plain, known[group], EVIDENT_LIKENESS)
    homes = [other for other in known if plain in known[other]] + ["DEFAULT"] * (plain in IN_DEFAULT)
    if homes and group not in homes:
        text = f"{place} {plain} belongs in {' or '.join(f'[{home}]' for home in homes)}"
        text += f", or is a misspelling of {near}" if near else ""
        concerned = homes[0] if group in IN_NOVA and len(homes) == 1 and homes != ["DEFAULT"] else group
        return Mistake(text, homes != ["DEFAULT"] or plain == "transport_url", concerned)
    # A line that lacks its name or its = makes a name out of a value, which may be a secret.
    is_a_name = re.fullmatch(r"[\w.-]{1,60}" if near else r"[a-zA-Z]+([_-][a-zA-Z]+)+", name)
    # keystoneauth's plugins and Nova's sections of credentials have more options than can be known here.
    is_certain = group != NOVA or bool(near and near not in given)
    meant = near or likely(plain, known[group]) or _likely_elsewhere(plain, known)
    what = f"has no option {name}" if is_a_name else "has an unknown option, which is not shown here"
    return Mistake(f"{place} {what}{did_you_mean(meant)}", is_certain, group)


def _likely_elsewhere(name: str, known: Known) -> str | None:
    group_of = {option: group for group in known for option in known[group]}
    near = likely(name, group_of, EVIDENT_LIKENESS)
    return near and f"{near} in [{group_of[near]}]"


def _in_another_section(section: Section, known: Known, present: Collection[str]) -> Iterator[Mistake]:
    place = f"{section.file}: [{section.name}]"
    if meant := _section_meant(section, known):
        # Such as [green_activation_old], beside [green_activation].
        is_set_aside = meant in present and bool(re.match(rf"{meant}[\W_]\w{{3}}", section.name))
        is_set_aside &= meant != options.green.GROUP.name or not likely(section.name, known, EVIDENT_LIKENESS)
        text = f"{place} is not a section of nova-green{did_you_mean(f'[{meant}]')}"
        yield Mistake(text, bool(section.options) and not is_set_aside, meant)
    elif section.name.startswith("green_"):
        yield Mistake(f"{place} is not a section of nova-green", False)
    else:
        for name in section.options:
            homes = [group for group in known if name in known[group] and group not in (NOVA, API)]
            is_distinctive = "_" in name and name not in (*NOT_ONLY_OURS, *known[NOVA])
            if homes and (is_distinctive or (section.name == "DEFAULT" and name == "inventory")):
                text = f"{place} {name} has no effect there{did_you_mean(f'[{homes[0]}]')}"
                yield Mistake(text, False, homes[0])


def _section_meant(section: Section, known: Known) -> str | None:
    name = re.sub(r"^nova_?(?=green_)", "", _plain(section.name))
    shared = {group: len(section.options.keys() & set(known[group])) for group in known}
    # Without the prefix. Nova's own [api], [database] and [nova] are not misspellings of ours.
    if shared.get(prefixed := f"green_{name}") and prefixed not in (API, DATABASE, NOVA):
        return prefixed
    # The prefix alone makes any two of our sections alike, so the rest of the name must be alike too.
    if (near := likely(name, known, EVIDENT_LIKENESS)) and (shared[near] or _has_the_ending(name, near)):
        return near
    has_our_prefix = likely(name.removeprefix("nova_")[:5], ["green"], EVIDENT_LIKENESS)
    best = max(known, key=lambda group: (shared[group], name.startswith(f"{group}_")))
    # Credentials may be kept in a section of any name, for `auth_section`.
    return best if has_our_prefix and shared[best] > len(section.options) / 2 and best != NOVA else None


def _has_the_ending(name: str, group: str) -> bool:
    return name == group or bool(likely(name[len("green") :], [group[len("green") :]], 0.7))


def _plain(name: str) -> str:
    return re.sub(r"[\s.:-]+", "_", name.strip().lower())
