#pragma once

#include <exception>

#include <mpi.h>

#include "ego/train/team.hpp"

// Opt-in, as it needs MPI.
namespace ego {

/// While it lives, training is shared among the processes that mpirun started. If one of them fails, it
/// leaves without saying goodbye, and mpirun then ends the others.
class MpiTeam : public Team {
 public:
  MpiTeam() {
    int threading = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    joined_team = this;
  }
  ~MpiTeam() override {
    joined_team = nullptr;
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  Index rank() const override { return rank_; }
  Index size() const override { return size_; }
  void add_up(std::span<float> values) const override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  }

 private:
  int rank_ = 0, size_ = 1;
};

}  // namespace ego
