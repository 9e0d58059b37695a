- topology: t
  tree:
    switches:
      - {switch: top, children: [a, b]}
      - switch: a
        nodes: &n n[1-4]
      - switch: b
        nodes: *n
