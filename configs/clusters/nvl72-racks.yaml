# The racks of nvl72-racks.conf, as Slurm's topology.yaml.
- topology: nvl72
  cluster_default: true
  block:
    block_sizes: [18]
    blocks:
      - block: rack1
        nodes: gb[01-18]
      - block: rack2
        nodes: gb[19-36]
      - block: rack3
        nodes: gb[37-54]
      - block: rack4
        nodes: gb[55-72]
