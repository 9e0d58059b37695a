from pathlib import Path

from spack.package import depends_on, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Rankbind(CMakePackage, CudaPackage):
    """Gives each rank of a job a GPU with the cores, memory and NIC beside it."""

    # The checkout that holds this recipe. package_attributes in packages.yaml can name another.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("mpi", default=True, description="Build the MPI helpers")
    variant("fortran", default=False, description="Build the Fortran modules")
    variant("scotch", default=True, description="Order ranks by their traffic")
    variant("yaml", default=True, description="Read Slurm's topology.yaml")
    variant("stencil", default=True, when="+mpi", description="Build the stencil demo")

    requires("+stencil", when="+cuda", msg="Only the stencil uses CUDA")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("hwloc@2.4:2 +pci")
    depends_on("numactl")
    depends_on("pmix@3.2:")
    depends_on("cli11@2.1:")
    depends_on("fmt@9:")
    depends_on("nlohmann-json@3.11:")
    depends_on("pugixml@1.13:")
    depends_on("tomlplusplus@3.3:")

    depends_on("mpi", when="+mpi")
    depends_on("scotch@7:", when="+scotch")
    depends_on("yaml-cpp@0.7:", when="+yaml")
    depends_on("cuda@12:", when="+cuda")
    depends_on("nccl", when="+cuda")

    def cmake_args(self) -> "list[str]":
        arguments = [self.define("RANKBIND_BUILD_TESTS", False)]
        for name in ("mpi", "fortran", "scotch", "yaml", "stencil", "cuda"):
            enabled = self.spec.satisfies(f"+{name}")
            arguments.append(self.define(f"RANKBIND_{name.upper()}", enabled))
        if self.spec.satisfies("+cuda") and not self.spec.satisfies("cuda_arch=none"):
            architectures = self.spec.variants["cuda_arch"].value
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", architectures))
        return arguments
