#include "libmonitor/protocol/codec.hpp"

#include <cstring>
#include <type_traits>

#include "kernels/core/scan.hpp"
#include "libmonitor/model/bounds.hpp"
#include "libmonitor/protocol/error.hpp"
#include "libmonitor/protocol/layout.hpp"

namespace monitor::protocol {
namespace {

// Memory bounds the rest of a scan's work. A few bytes must not keep the worker from other runs for hours.
constexpr std::uint64_t kMaxRepeats = std::uint64_t{1} << 28;

void require(bool holds, const char* complaint) {
  if (!holds) throw Error(complaint);
}

// Fixed-width values as they lie in memory, and lists of them behind a 32-bit length.
class Writer {
 public:
  template <typename T>
  void put(const T& value) {
    append(std::span(&value, 1));
  }
  void put_length(std::size_t length) { put(static_cast<std::uint32_t>(length)); }
  void put_list(const auto& list) {
    put_length(list.size());
    append(std::span(list));
  }
  std::vector<std::byte> take() { return std::move(bytes_); }

 private:
  template <typename T>
  void append(std::span<const T> values) {
    static_assert(std::has_unique_object_representations_v<T>);
    const auto raw = std::as_bytes(values);
    bytes_.append_range(raw);
  }

  std::vector<std::byte> bytes_;
};

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <typename T>
  T get() {
    T value{};
    fill(std::span<T>(&value, 1));
    return value;
  }
  std::size_t get_length(std::size_t most) {
    const std::size_t length = get<std::uint32_t>();
    require(length <= most && length <= rest_.size(), "a list is longer than the protocol allows");
    return length;
  }
  template <typename List>
  void get_list(List& list, std::size_t most) {
    list.resize(get_length(most));
    fill(std::span(list));
  }

 private:
  template <typename T>
  void fill(std::span<T> values) {
    const auto raw = std::as_writable_bytes(values);
    require(raw.size() <= rest_.size(), "a description ends too early");
    std::ranges::copy(rest_.first(raw.size()), raw.begin());
    rest_ = rest_.subspan(raw.size());
  }

  std::span<const std::byte> rest_;
};

struct TensorTags {
  std::uint8_t dtype;
  std::uint8_t kind;
  std::uint8_t absent;
  std::uint8_t is_replica;
  std::uint8_t is_presumed;
};

model::TensorInfo read_tensor(Reader& reader) {
  const auto tags = reader.get<TensorTags>();
  model::TensorInfo tensor{.dtype = kernels::DType{tags.dtype},
                           .kind = model::TensorKind{tags.kind},
                           .absent = tags.absent != 0,
                           .is_replica = tags.is_replica != 0,
                           .is_presumed = tags.is_presumed != 0};
  reader.get_list(tensor.name, kMaxNameBytes);
  for (auto* axes : {&tensor.shape, &tensor.global_shape, &tensor.shard_offset}) {
    reader.get_list(*axes, kernels::kMaxRank);
  }
  require(is_valid(tensor) &&
              kernels::byte_extent(kernels::Layout::row_major(tensor.shape), tensor.dtype).has_value(),
          "a tensor's dtype, kind or shape is not valid");
  return tensor;
}

model::DamagedAxis axis_of(const kernels::AxisDamage& found, const model::TensorInfo& tensor) {
  const kernels::SliceTally& slices = found.slices;
  require(found.axis < tensor.shape.size() && found.shift < 24 && slices.affected <= slices.last + 1ULL,
          "a tensor's damage is not valid");
  const std::int64_t length = tensor.shape[found.axis];
  const std::int64_t offset = tensor.shard_offset.empty() ? 0 : tensor.shard_offset[found.axis];
  const std::int64_t width = std::int64_t{1} << found.shift;
  const auto start_of = [&](std::uint64_t slice) {
    require(slice <= slices.last && slices.last * width < length && model::is_index(offset + length),
            "damage lies outside its tensor");
    return offset + static_cast<std::int64_t>(slice) * width;
  };
  model::DamagedAxis axis{found.axis, length, width, static_cast<std::int64_t>(slices.affected),
                          start_of(slices.first)};
  axis.last = std::min(start_of(slices.last) + width, offset + length) - 1;
  for (const kernels::Slice& slice : slices.worst) {
    if (slice.weight == 0) break;
    axis.worst.push_back(
        {start_of(slice.index), static_cast<double>(slice.weight) / static_cast<double>(slices.total)});
  }
  return axis;
}

// How many of its elements can only be repeats of others, as under a stride of 0.
std::uint64_t repeats_in(const PlannedTensor& tensor) {
  const auto dtype = static_cast<kernels::DType>(tensor.dtype);
  const kernels::ByteExtent extent = kernels::byte_extent(tensor.layout, dtype).value();
  const std::uint64_t room = (extent.end - extent.begin) / size_of(dtype);
  return tensor.layout.count() - std::min(tensor.layout.count(), room);
}

bool describes(const model::TensorResult& result, const model::TensorInfo& tensor) {
  const auto is_occupied = [](kernels::BinCount bin) { return bin.count() - 1 < kernels::kMaxElements; };
  return (tensor.absent || result.partial.count == kernels::Layout::row_major(tensor.shape).count()) &&
         (!result.bins || std::ranges::all_of(*result.bins, is_occupied));
}

}  // namespace

std::vector<std::byte> encode(const model::Schema& schema) {
  Writer writer;
  writer.put_length(schema.tensors.size());
  for (const model::TensorInfo& tensor : schema.tensors) {
    writer.put(TensorTags{static_cast<std::uint8_t>(tensor.dtype), static_cast<std::uint8_t>(tensor.kind),
                          static_cast<std::uint8_t>(tensor.absent),
                          static_cast<std::uint8_t>(tensor.is_replica),
                          static_cast<std::uint8_t>(tensor.is_presumed)});
    writer.put_list(tensor.name);
    for (const auto* axes : {&tensor.shape, &tensor.global_shape, &tensor.shard_offset})
      writer.put_list(*axes);
  }
  writer.put_length(schema.scalar_names.size());
  for (const std::string& name : schema.scalar_names) writer.put_list(name);
  return writer.take();
}

model::Schema decode_schema(std::span<const std::byte> bytes) {
  Reader reader(bytes);
  model::Schema schema;
  schema.tensors.resize(reader.get_length(kMaxTensors));
  for (model::TensorInfo& tensor : schema.tensors) tensor = read_tensor(reader);
  schema.scalar_names.resize(reader.get_length(kMaxScalars));
  for (std::string& name : schema.scalar_names) reader.get_list(name, kMaxNameBytes);
  return schema;
}

std::vector<std::byte> encode(const Plan& plan) {
  Writer writer;
  writer.put_length(plan.allocations.size());
  for (const Allocation& allocation : plan.allocations) {
    writer.put(allocation.generation);
    writer.put_list(allocation.handles);
  }
  writer.put_list(plan.tensors);
  return writer.take();
}

Plan decode_plan(std::span<const std::byte> bytes) {
  Reader reader(bytes);
  Plan plan;
  plan.allocations.resize(reader.get_length(kMaxTensors));
  for (Allocation& allocation : plan.allocations) {
    allocation.generation = reader.get<std::uint64_t>();
    reader.get_list(allocation.handles, kMaxTensors);
  }
  reader.get_list(plan.tensors, kMaxTensors);
  std::uint64_t repeats = 0;
  for (const PlannedTensor& tensor : plan.tensors) {
    require(kernels::is_dtype(tensor.dtype) &&
                kernels::byte_extent(tensor.layout, static_cast<kernels::DType>(tensor.dtype)).has_value(),
            "a tensor's layout is not valid");
    require(tensor.allocation < plan.allocations.size() || tensor.allocation == kInChunks ||
                tensor.layout.count() == 0,
            "a tensor lies in no allocation");
    repeats += repeats_in(tensor);
  }
  require(repeats <= kMaxRepeats, "the step's tensors broadcast to more than 2^28 further elements");
  return plan;
}

std::vector<model::TensorResult> decode_detail(std::span<const std::byte> bytes,
                                               const model::Schema& schema) try {
  std::vector<model::TensorResult> results = kernels::read_scan(bytes, schema.tensors.size()).tensors;
  require(std::ranges::equal(results, schema.tensors, describes),
          "a scan's output is not that of its tensors");
  return results;
} catch (const std::invalid_argument& error) {
  throw Error(error.what());
}

std::vector<model::Damage> decode_damage(std::span<const std::byte> bytes, const model::Schema& schema) {
  const std::uint64_t used = Reader(bytes).get<kernels::ScanHeader>().used_bytes;
  require(used <= bytes.size() && bytes.size() - used <= kernels::kMaxDamageBytes,
          "a scan's size is not valid");
  Reader reader(bytes.subspan(used));
  std::vector<model::Damage> list((bytes.size() - used) / sizeof(kernels::TensorDamage));
  for (model::Damage& damage : list) {
    const auto found = reader.get<kernels::TensorDamage>();
    require(found.place < schema.tensors.size() && found.axis_count <= kernels::kDamageAxes,
            "a tensor's damage is not valid");
    const model::TensorInfo& tensor = schema.tensors[found.place];
    damage = {tensor.name, tensor.shape, found.non_finite_count};
    for (const kernels::AxisDamage& axis : std::span(found.axes).first(found.axis_count)) {
      // It is empty only if the trainer wrote to the tensor between the scan and the search.
      if (axis.slices.total > 0) damage.axes.push_back(axis_of(axis, tensor));
    }
  }
  std::erase_if(list, [](const model::Damage& damage) { return damage.axes.empty(); });
  return list;
}

}  // namespace monitor::protocol
