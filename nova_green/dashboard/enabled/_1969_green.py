FEATURE = "nova_green"
ADD_INSTALLED_APPS = ["nova_green.dashboard"]
