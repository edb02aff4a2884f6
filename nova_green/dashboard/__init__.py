"""The Horizon plugin. See docs/admin/dashboard.md."""
