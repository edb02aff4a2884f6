"""Pure decisions over arrays, shared by the cloud and the simulator. Imports numpy only."""
