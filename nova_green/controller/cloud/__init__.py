"""Reading and changing the cloud, through the APIs of Nova, Placement and keystone."""
