"""Pools of servers, sized by the arbiter."""
