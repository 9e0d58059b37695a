# The pipeline that every way of binding shares.
rankbind_add_module(binder
  SOURCES bind_alone.cpp bind_together.cpp handover.cpp job_review.cpp messages.cpp steps.cpp
  PUBLIC rankbind_launcher rankbind_options
  PRIVATE rankbind_apply rankbind_discovery rankbind_order rankbind_report)
