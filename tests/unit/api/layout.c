/* Programs already built rely on these offsets and numbers. It also shows that the header is C99.
 */
#include <rankbind.h>
#include <stddef.h>

#define PIN(name, condition) typedef char pin_##name[sizeof(void*) != 8 || (condition) ? 1 : -1]
#define PIN_FIELD(type, field, offset) \
  PIN(type##_##field, offsetof(rankbind_##type, field) == (offset))

PIN_FIELD(rank, nvlink_domain, 8);
PIN_FIELD(rank, local_rank, 16);
PIN_FIELD(rank, bound, 20);
PIN_FIELD(rank, locality_domain, 24);
PIN_FIELD(rank, cpu_count, 28);
PIN_FIELD(rank, cpus, 32);
PIN_FIELD(rank, memory_node_count, 40);
PIN_FIELD(rank, memory_nodes, 48);
PIN_FIELD(rank, numa_count, 56);
PIN_FIELD(rank, gpu_count, 60);
PIN_FIELD(rank, nic_count, 64);
PIN_FIELD(numa, socket, 4);
PIN_FIELD(numa, cpu_count, 8);
PIN_FIELD(numa, cpus, 16);
PIN_FIELD(gpu, ordinal, 4);
PIN_FIELD(gpu, domain, 8);
PIN_FIELD(gpu, bus_id, 16);
PIN_FIELD(gpu, uuid, 24);
PIN_FIELD(nic, bus_id, 8);
PIN(status, RANKBIND_ERROR_NOT_IN_MAP == 3 && RANKBIND_ERROR_SYSTEM == 4);
PIN(distance, RANKBIND_LINKED_GPUS == 30 && RANKBIND_NETWORK == 80);
PIN(level, RANKBIND_BY_NUMA_NODE == 2 && RANKBIND_BY_NVLINK_DOMAIN == 5);
