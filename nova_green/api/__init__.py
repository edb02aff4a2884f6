"""nova-green-api: what the controller knows, behind keystone tokens and oslo.policy."""
