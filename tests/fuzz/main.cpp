// MONITOR_FUZZ names the target. With MONITOR_FUZZ_SEEDS, the program writes its seeds into that folder.
// Otherwise it is libFuzzer in the `fuzz` preset, and in any other `monitor-fuzz SEED MUTATIONS FILE...`.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <random>

#include "tests/fuzz/fuzz.hpp"

namespace monitor::fuzz {
namespace {

using Random = std::minstd_rand;

struct Tally {
  ~Tally() { std::cerr << "accepted " << accepted << " of " << inputs << '\n'; }

  std::size_t accepted = 0;
  std::size_t inputs = 0;
};

const Target& target() {
  static const Target chosen =
      std::map<std::string, Target>{{"journal", kJournal}, {"session", kSession}, {"plan", kPlan},
                                    {"config", kConfig},   {"query", kQuery},     {"blocks", kBlocks},
                                    {"file", kFile}}
          .at(os::environment("MONITOR_FUZZ"));
  return chosen;
}

void run(std::string_view input) {
  static Tally tally;
  tally.accepted += target().run(input) ? 1 : 0;
  ++tally.inputs;
}

bool wrote_seeds() {
  const std::filesystem::path folder = os::environment("MONITOR_FUZZ_SEEDS");
  if (folder.empty()) return false;
  std::size_t number = 0;
  for (const std::string& seed : target().seeds()) {
    std::ofstream(folder / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
    expect(target().run(seed), "seed " + std::to_string(number - 1) + " is accepted");
  }
  return true;
}

// Puts a value from the edge of its range somewhere, in binary or in place of digits. Random bytes seldom
// make one, and the slower targets try only thousands of inputs.
void plant_extreme(std::string& input, Random& random) {
  constexpr auto kWords = std::to_array<std::uint64_t>(
      {0, 1, ~std::uint64_t{0}, 0x7FFFFFFFFFFFFFFF, 0x8000000000000000, 0x7FFFFFFF, 0x80000000, 0x7FFF,
       0xFFFFFF, 0x10000000000, 0x4000000000000000, 0x7FF0000000000000, 0x7FEFFFFFFFFFFFFF,
       0xFFEFFFFFFFFFFFFF});
  if (input.empty()) return;
  const std::uint64_t word = kWords[random() % kWords.size()];
  const std::size_t place = random() % input.size();
  const char* digits = "-0123456789";
  if (const std::size_t first = input.find_first_of(digits, place); first < place + 16 && random() % 2 == 0) {
    input.replace(first, input.find_first_not_of(digits, first) - first,
                  std::to_string(static_cast<std::int64_t>(word)));
  } else {
    const std::size_t width = random() % 2 == 0 ? sizeof(word) : std::size_t{1} << random() % 3;
    std::memcpy(&input[place], &word, std::min(width, input.size() - place));
  }
}

}  // namespace
}  // namespace monitor::fuzz

using namespace monitor::fuzz;

#ifdef MONITOR_LIBFUZZER

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

#pragma GCC visibility push(default)

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (wrote_seeds()) std::exit(EXIT_SUCCESS);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  run({data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  Random random(seed);
  if (random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string input(data, size);
  plant_extreme(input, random);
  return input.copy(data, most);
}

#pragma GCC visibility pop

#else

int main(int argc, char** argv) {
  constexpr unsigned kLongestInputS = 30;
  constexpr rlimit kMemory{1 << 30, 1 << 30};
  if (wrote_seeds()) return EXIT_SUCCESS;
  expect(argc > 3, "the arguments are SEED MUTATIONS FILE...");
  ::setrlimit(RLIMIT_DATA, &kMemory);
  for (const char* file : std::span(argv, argc).subspan(3)) {
    std::ifstream stream(file, std::ios::binary);
    const std::string original{std::istreambuf_iterator(stream), {}};
    expect(stream.is_open(), "the file can be read");
    Random random(std::stoul(argv[1]) + std::hash<std::string>()(original));
    for (int mutation = 0; mutation <= std::stoi(argv[2]); ++mutation) {
      std::string input = original;
      if (mutation > 0) plant_extreme(input, random);
      std::cerr << file << ", mutation " << mutation << '\n';
      ::alarm(kLongestInputS);
      run(input);
    }
  }
}

#endif
