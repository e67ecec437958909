#include "src/model/mapped_ranges.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <vector>

namespace rewrite {

/// Slots are used again but never freed, so that the handler can walk them without a lock.
struct WatchedRange::Slot {
  std::atomic<char*> begin;
  std::atomic<char*> end;
  std::atomic<bool> lost;
  Slot* next = nullptr;
};

namespace {

using Slot = WatchedRange::Slot;

constexpr uintptr_t page = 4096;

std::atomic<Slot*> slots;
struct sigaction earlier_action;

struct Spares {
  std::mutex mutex;
  std::vector<Slot*> slots;
};

void on_bus_error(int number, siginfo_t* info, void* context) {
  char* const address = static_cast<char*>(info->si_addr);
  for (Slot* slot = slots; slot; slot = slot->next) {
    char* const end = slot->end;
    if (address >= end || address < slot->begin) continue;
    slot->lost = true;
    char* const first = address - reinterpret_cast<uintptr_t>(address) % page;
    if (mmap(first, end - first, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
        MAP_FAILED)
      return;
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0)
    return earlier_action.sa_sigaction(number, info, context);
  sigaction(SIGBUS, &earlier_action, nullptr);
  raise(SIGBUS);
}

Spares& spares() {
  static Spares* const instance = [] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &earlier_action);
    return new Spares;
  }();
  return *instance;
}

}  // namespace

WatchedRange::WatchedRange(char* address, size_t size) {
  const std::scoped_lock lock(spares().mutex);
  if (spares().slots.empty()) {
    slots = slot_ = new Slot{.next = slots};
  } else {
    slot_ = spares().slots.back();
    spares().slots.pop_back();
  }
  slot_->lost = false;
  slot_->begin = address;
  slot_->end = address + size;
}

WatchedRange::~WatchedRange() {
  const std::scoped_lock lock(spares().mutex);
  slot_->end = nullptr;
  spares().slots.push_back(slot_);
}

bool WatchedRange::has_lost_pages() const { return slot_->lost; }

}  // namespace rewrite
