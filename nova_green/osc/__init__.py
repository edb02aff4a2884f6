"""`openstack green ...`: the commands of `nova-green` that talk to the API, as a plugin of that program."""
