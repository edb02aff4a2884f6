"""One method for each route of the API."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from nova_green.client.connection import Connection, Json, quoted
from nova_green.errors import InputError


def host_path(name: str) -> str:
    # Such a name would turn the URL into that of another route.
    if not name.strip(".") or "/" in name:
        raise InputError(f"{name!r} is not a host's name")
    return f"hosts/{quoted(name)}"


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class Client(Connection):
    """Each method returns the route's JSON answer, as docs/reference/openapi.yaml describes it.

    A method with a `limit` reads every page of its list, or as many as hold that number of entries, and
    returns them as one answer.
    """

    def version(self) -> Json:
        """Show this version of the API."""
        return self.call("GET", "")

    def openapi(self) -> Json:
        """Show the API's OpenAPI description."""
        return self.call("GET", "openapi.json")

    # Hosts

    def hosts(self, *, limit: int | None = None) -> Json:
        """List the hosts, in the order of their names."""
        return self._list("hosts", limit)

    def host(self, name: str) -> Json:
        """Show a host and its latest actions."""
        return self.call("GET", host_path(name))

    def host_energy(self, name: str, *, day: str | None = None) -> Json:
        """List a host's energy in each hour of a day, which is today by default."""
        return self.call("GET", f"{host_path(name)}/energy", params={"day": day})

    def host_samples(self, name: str) -> Json:
        """List the pairs of load in percent and power in watts to which a host's curve is fitted."""
        return self.call("GET", f"{host_path(name)}/samples")

    def clear_host(self, name: str) -> Json:
        """Clear a host's quarantine, hold and failures, or forget a host that is missing."""
        return self.call("POST", f"{host_path(name)}/clear")

    def wake_host(self, name: str, *, reason: str = "") -> Json:
        """Order a host to wake."""
        return self.call("POST", f"{host_path(name)}/wake", json={"reason": reason})

    def sleep_host(self, name: str, *, reason: str = "") -> Json:
        """Order an empty host to sleep, whatever the headroom."""
        return self.call("POST", f"{host_path(name)}/sleep", json={"reason": reason})

    def release_host(self, name: str, *, reason: str = "") -> Json:
        """End a host's hold and its orders."""
        return self.call("POST", f"{host_path(name)}/release", json={"reason": reason})

    def unvouch_host(self, name: str, *, reason: str = "") -> Json:
        """Withdraw the vouching for a host's BMC."""
        return self.call("POST", f"{host_path(name)}/unvouch", json={"reason": reason})

    def hold_host(self, name: str, *, until: str | None = None, reason: str = "") -> Json:
        """Keep a host awake until a time in ISO 8601, or else until it is released."""
        return self.call("POST", f"{host_path(name)}/hold", json=_given(reason=reason, until=until))

    def vouch_host(self, name: str, code: str, *, reason: str = "") -> Json:
        """Accept a host's BMC although its identity does not match."""
        return self.call("POST", f"{host_path(name)}/vouch", json={"reason": reason, "code": code})

    # What the controller and the schedulers do

    def actions(
        self, *, host: str | None = None, server: str | None = None, limit: int | None = None
    ) -> Json:
        """List what was done or advised, newest first."""
        return self._list("actions", limit, host=host, server=server)

    def decisions(
        self, *, host: str | None = None, server: str | None = None, limit: int | None = None
    ) -> Json:
        """List the weigher's decisions, newest first."""
        return self._list("decisions", limit, host=host, server=server)

    def schedulers(self) -> Json:
        """List the processes of nova-scheduler that have reported lately."""
        return self.call("GET", "schedulers")

    def plan(self) -> Json:
        """Show the migrations that consolidation intends or advises."""
        return self.call("GET", "plan")

    def blockers(self) -> Json:
        """List the servers that cannot be moved, by the host that they keep awake."""
        return self.call("GET", "blockers")

    def sites(self) -> Json:
        """List the sites, with their readings, targets and cooling."""
        return self.call("GET", "sites")

    def maintenance(self) -> Json:
        """Show whether maintenance is on, and which hosts are not awake."""
        return self.call("GET", "maintenance")

    def set_maintenance(self, on: bool, *, reason: str | None = None) -> Json:
        """Begin or end maintenance."""
        return self.call("PUT", "maintenance", json=_given(on=on, reason=reason))

    def server_movability(self, server_id: str) -> Json:
        """Show whether consolidation may move a server."""
        return self.call("GET", f"servers/{quoted(server_id)}/movability")

    def removal(self) -> Json:
        """Show what must still be undone before nova-green can be uninstalled."""
        return self.call("GET", "removal")

    def advance_removal(self) -> Json:
        """Take the next step of the removal. Repeat it until `done` is true."""
        return self.call("PUT", "removal")

    # Spare capacity

    def headroom(self) -> Json:
        """Show the capacity that should be free on awake hosts, and how much of it is."""
        return self.call("GET", "headroom")

    def bursts(self) -> Json:
        """List the bursts of new servers that the controller remembers."""
        return self.call("GET", "bursts")

    def forget_bursts(self, ids: Sequence[str] = (), *, every: bool = False) -> Json:
        """Forget the bursts with these ids, or every burst."""
        return self.call("POST", "bursts/forget", json=_given(ids=list(ids) or None, all=every or None))

    def bookings(self) -> Json:
        """List the bookings that have not ended."""
        return self.call("GET", "bookings")

    def create_booking(
        self,
        flavor: str,
        count: int,
        *,
        start: str | None = None,
        weekly: str | None = None,
        time_zone: str | None = None,
        duration_s: float | None = None,
        zone: str | None = None,
        name: str | None = None,
    ) -> Json:
        """Book capacity for a number of servers. Give either `start` or `weekly`."""
        return self.call(
            "POST",
            "bookings",
            json=_given(
                flavor=flavor,
                count=count,
                start=start,
                weekly=weekly,
                time_zone=time_zone,
                duration_s=duration_s,
                zone=zone,
                name=name,
            ),
        )

    def delete_booking(self, booking: str) -> Json:
        """Delete the booking with this id or name."""
        return self.call("DELETE", f"bookings/{quoted(booking)}")

    # Energy, money and carbon. A day is given as YYYY-MM-DD, in UTC.

    def usage(
        self,
        *,
        by: Literal["project", "server", "host"] | None = None,
        since: str | None = None,
        until: str | None = None,
        period: Literal["total", "month", "day"] | None = None,
        share: Literal["none", "reserved", "use"] | None = None,
        project_id: str | None = None,
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Json:
        """Sum the energy, its cost and its carbon."""
        return self._list(
            "usage",
            limit,
            by=by,
            since=since,
            until=until,
            period=period,
            share=share,
            project_id=project_id,
            all_projects=all_projects or None,
        )

    def savings(
        self,
        *,
        by: Literal["day", "month", "zone", "cause"] | None = None,
        since: str | None = None,
        until: str | None = None,
        zone: str | None = None,
    ) -> Json:
        """Show what was saved against stock Nova with every host on."""
        return self.call("GET", "savings", params=_given(by=by, since=since, until=until, zone=zone))

    def rates(self) -> Json:
        """List the prices, carbon factors and PUEs that have been set."""
        return self.call("GET", "rates")

    def set_rate(
        self,
        since: str,
        *,
        zone: str | None = None,
        price_per_kwh: float | None = None,
        currency: str | None = None,
        carbon_g_per_kwh: float | None = None,
        pue: float | None = None,
    ) -> Json:
        """Set a price, a carbon factor or a PUE from a day on."""
        return self.call(
            "POST",
            "rates",
            json=_given(
                since=since,
                zone=zone,
                price_per_kwh=price_per_kwh,
                currency=currency,
                carbon_g_per_kwh=carbon_g_per_kwh,
                pue=pue,
            ),
        )

    def delete_rate(self, kind: str, since: str, *, zone: str | None = None) -> Json:
        """Delete a rate. Its kind is `price_per_kwh`, `carbon_g_per_kwh` or `pue`."""
        return self.call("DELETE", f"rates/{quoted(kind)}/since/{quoted(since)}", params={"zone": zone})

    # Jobs and workflows. Their user data may hold secrets, so it is kept out of the debug log.

    def jobs(
        self,
        *,
        state: str | None = None,
        workflow: str | None = None,
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Json:
        """List jobs, oldest first. `workflow` is a workflow's id."""
        return self._list("jobs", limit, state=state, workflow=workflow, all_projects=all_projects or None)

    def job(self, job_id: str) -> Json:
        """Show a job."""
        return self.call("GET", f"jobs/{quoted(job_id)}")

    def submit_job(self, fields: Mapping[str, Any]) -> Json:
        """Submit a job. The fields are those of `POST /v1/jobs`."""
        return self.call("POST", "jobs", json=dict(fields), log=False)

    def cancel_job(self, job_id: str) -> Json:
        """Cancel a job, and delete its server."""
        return self.call("POST", f"jobs/{quoted(job_id)}/cancel")

    def workflows(self, *, all_projects: bool = False, limit: int | None = None) -> Json:
        """List workflows, oldest first."""
        return self._list("workflows", limit, all_projects=all_projects or None)

    def workflow(self, workflow_id: str) -> Json:
        """Show a workflow."""
        return self.call("GET", f"workflows/{quoted(workflow_id)}")

    def submit_workflow(self, fields: Mapping[str, Any]) -> Json:
        """Submit a workflow. The fields are those of `POST /v1/workflows`."""
        return self.call("POST", "workflows", json=dict(fields), log=False)

    def cancel_workflow(self, workflow_id: str) -> Json:
        """Cancel every task of a workflow that has not ended."""
        return self.call("POST", f"workflows/{quoted(workflow_id)}/cancel")

    # Pools. `pool` is an id, or the name of a pool in the caller's project.

    def pools(self, *, all_projects: bool = False, limit: int | None = None) -> Json:
        """List pools."""
        return self._list("pools", limit, all_projects=all_projects or None)

    def pool(self, pool: str) -> Json:
        """Show a pool and its members."""
        return self.call("GET", f"pools/{quoted(pool)}")

    def create_pool(self, fields: Mapping[str, Any]) -> Json:
        """Create a pool. The fields are those of `POST /v1/pools`."""
        return self.call("POST", "pools", json=dict(fields))

    def update_pool(self, pool: str, fields: Mapping[str, Any]) -> Json:
        """Change the settings or the members of a pool."""
        return self.call("PATCH", f"pools/{quoted(pool)}", json=dict(fields))

    def delete_pool(self, pool: str) -> Json:
        """Delete a pool. Its servers are kept."""
        return self.call("DELETE", f"pools/{quoted(pool)}")

    def report_pool(
        self, pool: str, *, demand_per_s: float | None = None, response_ms: float | None = None
    ) -> Json:
        """Report a pool's present demand and response time."""
        return self.call(
            "POST",
            f"pools/{quoted(pool)}/metrics",
            json=_given(demand_per_s=demand_per_s, response_ms=response_ms),
        )
