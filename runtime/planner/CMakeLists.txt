rankbind_add_module(planner
  SOURCES plan.cpp
  PUBLIC rankbind_machine)
