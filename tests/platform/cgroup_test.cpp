#include "onnxhl/platform/cgroup.hpp"

#include <doctest/doctest.h>

#include "support/temporary_directory.hpp"

namespace onnxhl::test {
namespace {

using os::detail::read_cgroup_cpu_count;
using os::detail::read_cgroup_memory_bytes;

constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

}  // namespace

TEST_CASE("cgroup v2: the smallest limit of the process's cgroup and its ancestors applies") {
  const TemporaryDirectory root;
  root.write_file("proc/self/cgroup", "0::/system.slice/job:1/step\n");
  root.write_file("proc/self/mountinfo",
                  "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                  "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  root.write_file("sys/fs/cgroup/system.slice/job:1/step/cpu.max", "max 100000\n");
  root.write_file("sys/fs/cgroup/system.slice/job:1/step/memory.max", "max\n");
  root.write_file("sys/fs/cgroup/system.slice/sibling/memory.max", "1\n");
  CHECK_EQ(read_cgroup_cpu_count(root.path.c_str()), unlimited);
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), unlimited);

  root.write_file("sys/fs/cgroup/system.slice/job:1/cpu.max", "250000 100000\n");
  root.write_file("sys/fs/cgroup/system.slice/cpu.max", "800000 100000\n");
  root.write_file("sys/fs/cgroup/system.slice/job:1/memory.max", "9000000000\n");
  root.write_file("sys/fs/cgroup/system.slice/memory.max", "8000000000\n");
  CHECK_EQ(read_cgroup_cpu_count(root.path.c_str()), 3);
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), 8'000'000'000);

  root.write_file("sys/fs/cgroup/memory.max", "4096\n");
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), 4096);
}

TEST_CASE("cgroup v1: each controller has its own mount point and path") {
  const TemporaryDirectory root;
  root.write_file("proc/self/cgroup", "5:cpuset:/other\n4:memory:/slurm/job\n3:cpuacct,cpu:/batch\n0::/\n");
  root.write_file("proc/self/mountinfo",
                  "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                  "32 22 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpuacct,cpu\n"
                  "33 22 0:29 / /cg/my\\040memory rw - cgroup cgroup rw,memory\n"
                  "34 22 0:30 / /cg/unified rw - cgroup2 cgroup2 rw\n");
  root.write_file("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write_file("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write_file("cg/cpu,cpuacct/batch/cpu.cfs_quota_us", "100000\n");
  root.write_file("cg/cpu,cpuacct/batch/cpu.cfs_period_us", "50000\n");
  root.write_file("cg/my memory/slurm/job/memory.limit_in_bytes", "9223372036854771712\n");
  root.write_file("cg/my memory/slurm/memory.limit_in_bytes", "1048576\n");
  CHECK_EQ(read_cgroup_cpu_count(root.path.c_str()), 2);
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), 1'048'576);
}

TEST_CASE("a mount of a cgroup subtree applies only to the processes in it") {
  const TemporaryDirectory root;
  root.write_file("proc/self/cgroup", "4:memory:/docker/abc/worker\n");
  root.write_file("proc/self/mountinfo",
                  "33 22 0:29 /docker/abc /own rw - cgroup cgroup rw,memory\n"
                  "34 22 0:29 /docker/ab /other rw - cgroup cgroup rw,memory\n");
  root.write_file("other/memory.limit_in_bytes", "1\n");
  root.write_file("own/memory.limit_in_bytes", "2000\n");
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), 2000);
  root.write_file("own/worker/memory.limit_in_bytes", "1000\n");
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), 1000);
}

TEST_CASE("without /proc, the conventional cgroup mount points are read") {
  const TemporaryDirectory root;
  CHECK_EQ(read_cgroup_cpu_count(root.path.c_str()), unlimited);
  root.write_file("sys/fs/cgroup/cpu.max", "50000 100000\n");
  root.write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  CHECK_EQ(read_cgroup_cpu_count(root.path.c_str()), 1);
  CHECK_EQ(read_cgroup_memory_bytes(root.path.c_str()), 1000);
}

}  // namespace onnxhl::test
