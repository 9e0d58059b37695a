! rankbind_mpi.h for Fortran. Communicators are integer handles; with mpi_f08, pass comm%MPI_VAL.
module rankbind_mpi
  use, intrinsic :: iso_c_binding
  use rankbind, only: rankbind_map, RANKBIND_OK
  implicit none
  private

  public :: rankbind_mpi_gather, rankbind_mpi_split

  interface
    integer(c_int) function c_gather(comm, map) bind(c, name="rankbind_mpi_gather_f")
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: map
    end function
    integer(c_int) function c_split(comm, level, part) bind(c, name="rankbind_mpi_split_f")
      import
      integer(c_int), value :: comm, level
      integer(c_int), intent(out) :: part
    end function
  end interface

contains

  subroutine rankbind_mpi_gather(comm, map, status)
    integer, intent(in) :: comm
    type(rankbind_map), intent(out) :: map
    integer, intent(out) :: status
    status = c_gather(int(comm, c_int), map%handle)
  end subroutine

  subroutine rankbind_mpi_split(comm, level, part, status)
    integer, intent(in) :: comm, level
    integer, intent(out) :: part, status
    integer(c_int) :: made
    status = c_split(int(comm, c_int), int(level, c_int), made)
    if (status == RANKBIND_OK) part = made
  end subroutine

end module
