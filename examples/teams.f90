! Binds itself, then forms a communicator of the ranks that share a GPU or NUMA node.
program teams
  use mpi
  use rankbind
  use rankbind_mpi
  implicit none
  type(rankbind_map) :: map
  type(rankbind_rank) :: me
  integer :: status, error, team, team_size

  call rankbind_bind(map, status)
  if (status == RANKBIND_OK) call rankbind_get_rank(map, rankbind_self(map), me, status)
  call MPI_Init(error)
  if (status == RANKBIND_OK) then
    call rankbind_mpi_split(MPI_COMM_WORLD, RANKBIND_BY_LOCALITY_DOMAIN, team, status)
  end if
  if (status /= RANKBIND_OK) then
    print '(a)', rankbind_last_error()
    call MPI_Abort(MPI_COMM_WORLD, 1, error)
  end if

  call MPI_Comm_size(team, team_size, error)
  print '(4(a, i0))', 'rank ', rankbind_self(map), ': first CPU ', me%cpus(1), &
    ', GPUs ', size(me%gpus), ', team of ', team_size
  call MPI_Comm_free(team, error)
  call rankbind_close(map)
  call MPI_Finalize(error)
end program
