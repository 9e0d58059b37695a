repo:
  namespace: rankbind
  api: v2.0
