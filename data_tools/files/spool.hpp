#pragma once

#include <atomic>
#include <fstream>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include <ego/io/files.hpp>
#include <ego/tensor/any_tensor.hpp>

namespace ego {

/// Bytes that arrive in pieces and become a tensor. Past a megabyte they go to a file in `folder`, so that
/// memory does not grow with a recording's length.
class Spool {
 public:
  explicit Spool(const Path& folder) : path_(folder / text("spool.partial-", ::getpid(), '-', ++count_)) {}
  ~Spool() { ::unlink(path_.c_str()); }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  Index size() const { return size_; }

  template <class T>
  void append(std::span<T> values) {
    held_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    size_ += static_cast<Index>(values.size_bytes());
    if (held_.size() > std::size_t{1} << 20) flush();
  }

  /// All of it, as rows of this shape. Call it once.
  AnyTensor rows(DType dtype, const Shape& row) {
    const Shape shape = Dims{size_ / (row.numel() * element_size(dtype))} + row;
    if (!file_.is_open()) {
      const auto own = std::make_shared<std::string>(held_);
      return AnyTensor::borrow(dtype, own->data(), shape, dense_strides(shape), own);
    }
    flush();
    const Bytes mapped = map_file(path_);
    return AnyTensor::borrow(dtype, mapped.data.get(), shape, dense_strides(shape), mapped.data);
  }

 private:
  /// Its failure is no ego::Error, which would only skip the recording.
  void flush() {
    if (!file_.is_open()) file_.open(path_, std::ios::binary | std::ios::noreplace);
    if (!(file_ << held_ << std::flush))
      throw std::runtime_error(
          text(path_.parent_path().string(), ": cannot write: ", std::generic_category().message(errno)));
    held_.clear();
  }

  static inline std::atomic<Index> count_ = 0;

  Path path_;
  std::ofstream file_;
  std::string held_;
  Index size_ = 0;
};

}  // namespace ego
