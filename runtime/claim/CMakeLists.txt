rankbind_add_module(claim
  SOURCES claims.cpp claim_files.cpp free_shares.cpp
  PUBLIC rankbind_planner)
