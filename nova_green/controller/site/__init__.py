"""Running a site policy: its signals, its cooling, and its say in which hosts are awake."""
