# The Machine value alone, which is all that the planner and the reports need.
rankbind_add_module(machine
  SOURCES machine.cpp pci_address.cpp
  PUBLIC rankbind_support)
