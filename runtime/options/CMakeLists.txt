rankbind_add_module(options
  SOURCES option_table.cpp settings.cpp
  PUBLIC rankbind_planner
  PRIVATE rankbind_toml)
