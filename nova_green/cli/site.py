"""`nova-green site show` and `site calibrate`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.show import ShowOne

from nova_green.api_command import ApiCommand
from nova_green.cli.base import Shown
from nova_green.console import progress
from nova_green.errors import GreenError, InputError, missing_extra
from nova_green.formats.choices import add_read_argument, from_flags


class SiteShow(ApiCommand, ShowOne):
    """Show a site's readings, its targets and the state of its cooling, with the reasons for them."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "site",
            nargs="?",
            metavar="SITE",
            help="Give the name of the site. You can leave it out if there is only one.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        sites = self.connect(parsed_args).sites()["sites"]
        if not sites:
            raise GreenError("no controller has run a site: set [green_site] file")
        chosen = [site for site in sites if parsed_args.site in (None, site["site"])]
        if len(chosen) != 1:
            raise InputError(f"name one of the sites: {', '.join(site['site'] for site in sites)}")
        (site,) = chosen
        if not site["current"]:
            progress(f"No controller has checked this site since {site['time']}, so this is out of date.")
        site["doubts"] = Shown(site["doubts"], "\n".join(site["doubts"]))
        signals = site["signals"]
        site["signals"] = Shown(signals, "\n".join(_signal(name, one) for name, one in signals.items()))
        forecasts = site.get("forecasts", {})
        site["forecasts"] = Shown(
            forecasts, "\n".join(_forecast(name, one) for name, one in forecasts.items())
        )
        for key in ("cloud", "targets", "cooling"):
            site[key] = _lines(site[key] or {}, site[key])
        return tuple(site), tuple(site.values())


def _signal(name: str, signal: dict[str, Any]) -> str:
    text = "no reading" if signal["value"] is None else "{value:g} {unit}, {age_s:g} s old".format(**signal)
    notes = ["stale"] if signal["stale"] else []
    if signal["problem"]:
        notes.append(signal["problem"])
    return f"{name}: {text}" + (f" ({': '.join(notes)})" if notes else "")


def _forecast(name: str, forecast: dict[str, Any]) -> str:
    text = f"until {forecast['until']}" if forecast["until"] else "none, so the usual day is used"
    return f"{name}: {text}" + (f" ({forecast['problem']})" if forecast["problem"] else "")


def _lines(fields: dict[str, Any], value: Any) -> Shown:
    return Shown(value, "\n".join(f"{key}: {text}" for key, text in fields.items() if text is not None))


class SiteCalibrate(ShowOne):
    """Fit the thermal model of a machine room to a log of its temperatures, load and cooling."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "log",
            type=Path,
            metavar="LOG.csv",
            help="Read the log from this table. It needs the columns time, inlet_c, outside_c, it_w, "
            "fan_pct and ac. The column cooling_w is optional.",
        )
        parser.add_argument(
            "--out",
            type=Path,
            metavar="FILE",
            help="Write the result to this room file. Without this flag, the result is only shown.",
        )
        add_read_argument(
            parser,
            "Name a column, a unit or the time zone, as in inlet_c.column=rack1, it_w.unit=kW or "
            "time_zone=Europe/Oslo. Repeat the option for each key.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.controller.site.config import why_not_calibrated
            from nova_green.thermal import file
            from nova_green.thermal.fit import calibrate
            from nova_green.thermal.log import read_log
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        out = parsed_args.out
        if out and out.exists():
            try:
                file.read_room_file(out)
            except InputError:
                raise InputError(f"{out}: is not a room file, so it is not replaced") from None
        log = read_log(parsed_args.log, from_flags(parsed_args.read))
        fit = calibrate(log)
        content = fit.content
        if out:
            file.write_room_file(out, content)
        if problem := why_not_calibrated(content):
            progress(f"This calibration is not good enough for cooling in act mode: {problem}.")
        elif not out:
            progress("Nothing was written. To save the result, give --out FILE.")
        constants = {key: value for key, value in content.room._asdict().items() if key in content.fitted}
        result = {
            "room_file": out and str(out),
            "ready_to_act": not problem,
            "rows": log.rows,
            "rejected": log.rows - len(log.time_s),
            "fan_slots": fit.fan_slots,
            "ac_slots": fit.ac_slots,
            "error_c": content.error_c,
            "rms_error_c": fit.rms_error_c,
            "rms_change_c": fit.rms_change_c,
            "fitted": _lines(constants, constants),
            "undetermined": _lines(fit.undetermined, fit.undetermined),
        }
        return tuple(result), tuple(result.values())
