// Reads a script from the command line, and knows the words that need no GPU runtime.
#pragma once
#include "../../../capi/include/wavetap.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <functional>
#include <glob.h>
#include <map>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <type_traits>
#include <unistd.h>
#include <vector>

// Calls a function of a preloaded library.
#define PRELOADED(type, name) FROM_LIBRARY(RTLD_DEFAULT, type, name)
#define ROCTX(type, name) FROM_LIBRARY(roctx_library, type, name)
#define FROM_LIBRARY(handle, type, name)                                                           \
  reinterpret_cast<std::add_pointer_t<type>>(dlsym(handle, #name))
#define WAVETAP(name) PRELOADED(decltype(name), name)

// The status of a program whose script or runtime call failed.
constexpr int kBroken = 42;

inline void require(bool holds, const char *what) {
  if (holds)
    return;
  fprintf(stderr, "script: %s failed\n", what);
  _exit(kBroken);
}

class Script {
public:
  using Words = std::map<std::string, std::function<void(Script &)>>;

  Script(std::vector<std::string> text, const Words &words)
      : text_(std::move(text)), words_(&words) {}

  void run() {
    while (at_ < text_.size()) {
      const std::string name = word();
      require(words_->count(name) == 1, name.c_str());
      words_->at(name)(*this);
    }
  }

  std::string word() { return text_.at(at_++); }
  int number() { return std::stoi(word()); }

  // The script between the next `{` and its `}`.
  Script block() {
    require(word() == "{", "opening a block");
    std::vector<std::string> inner;
    for (int depth = 1;;) {
      const std::string next = word();
      depth += static_cast<int>(next == "{") - static_cast<int>(next == "}");
      if (depth == 0)
        return {inner, *words_};
      inner.push_back(next);
    }
  }

private:
  std::vector<std::string> text_;
  const Words *words_;
  size_t at_ = 0;
};

inline void *roctx_library = RTLD_DEFAULT;
inline wavetap_context context = 0;
inline std::vector<std::thread> &threads = *new std::vector<std::thread>;

inline void expect_ok(wavetap_status status) {
  require(status == WAVETAP_OK, WAVETAP(wavetap_last_error)());
}

inline void create_context(wavetap_scope scope, uint64_t last_dispatch) {
  wavetap_options options = {};
  options.size = sizeof options;
  options.scope = scope;
  options.first_dispatch = last_dispatch == 0 ? 0 : 1;
  options.last_dispatch = last_dispatch;
  expect_ok(WAVETAP(wavetap_context_create)(&options, &context));
}

inline void say(const std::string &line) {
  require(write(STDOUT_FILENO, (line + "\n").c_str(), line.size() + 1) > 0, "writing");
}

// Has a child run the block and then `leave`.
inline void in_child(Script &script, void (*leave)(int)) {
  Script block = script.block();
  const pid_t child = fork();
  if (child == 0) {
    block.run();
    leave(0);
  }
  require(waitpid(child, nullptr, 0) == child, "waiting for the child");
}

inline long resident_kib() {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  char line[128] = {};
  if (file != nullptr && fgets(line, sizeof line, file) != nullptr)
    pages = std::stol(std::string(line).substr(std::string(line).find(' ')));
  if (file != nullptr)
    fclose(file);
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

constexpr int kUsualDescriptorLimit = 1024;

// Makes every free descriptor number stand for one file of the program's.
inline void fill_descriptors(Script &script) {
  const int file = open(script.word().c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  // A few low numbers stay free, so that files can still be opened.
  for (int number = file + 64; number < kUsualDescriptorLimit; ++number)
    dup2(file, number);
}

// Installs one of the kinds of handler that servers have.
inline void on_signal(Script &script) {
  const int number = script.number();
  const std::string kind = script.word();
  struct sigaction action = {};
  if (kind == "exit") {
    action.sa_handler = [](int) { exit(8); };
  } else if (kind == "_exit") {
    action.sa_handler = [](int) { _exit(9); };
  } else if (kind == "quick_exit") {
    action.sa_handler = [](int) { quick_exit(7); };
  } else if (kind == "reraise") {
    action.sa_handler = [](int received) {
      signal(received, SIG_DFL);
      raise(received);
    };
  } else if (kind == "one-shot") {
    action.sa_handler = [](int received) { raise(received); };
    action.sa_flags = static_cast<int>(SA_RESETHAND);
  } else {
    require(kind == "carry-on", "naming a handler");
    action.sa_handler = [](int) {};
  }
  require(sigaction(number, &action, nullptr) == 0, "sigaction");
}

inline void say_disposition(Script &script) {
  struct sigaction action = {};
  require(sigaction(script.number(), nullptr, &action) == 0, "sigaction");
  say(action.sa_handler == SIG_DFL && (action.sa_flags & SA_SIGINFO) == 0 ? "default" : "changed");
}

inline void run_and_delete(void *script) {
  static_cast<Script *>(script)->run();
  delete static_cast<Script *>(script);
}

inline struct Finale {
  Script *script = nullptr;
  Finale() = default;
  Finale(const Finale &) = delete;
  Finale &operator=(const Finale &) = delete;
  ~Finale() {
    if (script != nullptr)
      run_and_delete(script);
  }
} finale;

// Never destroyed, so that a static destructor can still use them.
inline Script::Words &common_words() {
  using Name = const char *;
  static auto &words = *new Script::Words{
      {"in-destructor", [](Script &s) { finale.script = new Script(s.block()); }},
      {"limit-files",
       [](Script &s) {
         const rlim_t bytes = s.number();
         const rlimit limit = {bytes, bytes};
         setrlimit(RLIMIT_FSIZE, &limit);
       }},
      {"repeat",
       [](Script &s) {
         const int times = s.number();
         const Script block = s.block();
         for (int time = 0; time < times; ++time)
           Script(block).run();
       }},
      {"thread",
       [](Script &s) { threads.emplace_back([block = s.block()]() mutable { block.run(); }); }},
      {"join",
       [](Script &) {
         for (; !threads.empty(); threads.pop_back())
           threads.back().join();
       }},
      {"fork", [](Script &s) { in_child(s, exit); }},
      {"fork-quietly", [](Script &s) { in_child(s, _exit); }},
      {"exec", [](Script &) { execlp("true", "true", nullptr); }},
      {"say", [](Script &s) { say(s.word()); }},
      {"say-resident", [](Script &) { say(std::to_string(resident_kib())); }},
      {"say-cpu-ms", [](Script &) { say(std::to_string(clock() / (CLOCKS_PER_SEC / 1000))); }},
      {"say-ms",
       [](Script &) {
         const auto now = std::chrono::steady_clock::now().time_since_epoch();
         say(std::to_string(std::chrono::duration_cast<std::chrono::milliseconds>(now).count()));
       }},
      {"sleep",
       [](Script &s) { std::this_thread::sleep_for(std::chrono::milliseconds(s.number())); }},
      {"touch", [](Script &s) { require(system(("touch " + s.word()).c_str()) == 0, "touch"); }},
      // Unlike `touch`, it starts no shell, during which SIGINT would be ignored.
      {"create", [](Script &s) { close(creat(s.word().c_str(), S_IRUSR | S_IWUSR)); }},
      {"await-file",
       [](Script &s) {
         const std::string pattern = s.word();
         glob_t found{};
         while (glob(pattern.c_str(), 0, nullptr, &found) != 0)
           usleep(10000);
         globfree(&found);
       }},
      {"unsetenv", [](Script &s) { unsetenv(s.word().c_str()); }},
      {"exit", [](Script &s) { exit(s.number()); }},
      {"_exit", [](Script &s) { _exit(s.number()); }},
      {"abort", [](Script &) { abort(); }},
      {"raise", [](Script &s) { raise(s.number()); }},
      {"signal-parent", [](Script &s) { kill(getppid(), s.number()); }},
      {"handle", [](Script &s) { signal(s.number(), [](int) { _exit(9); }); }},
      {"on-signal", on_signal},
      {"say-disposition", say_disposition},
      {"close-descriptors",
       [](Script &) {
         for (int number = STDERR_FILENO + 1; number < kUsualDescriptorLimit; ++number)
           close(number);
       }},
      {"fill-descriptors", fill_descriptors},
      {"device-context", [](Script &) { create_context(WAVETAP_SCOPE_DEVICE, 0); }},
      {"dispatch-context", [](Script &s) { create_context(WAVETAP_SCOPE_DISPATCH, s.number()); }},
      {"start", [](Script &) { expect_ok(WAVETAP(wavetap_context_start)(context)); }},
      {"stop", [](Script &) { expect_ok(WAVETAP(wavetap_context_stop)(context)); }},
      {"destroy", [](Script &) { expect_ok(WAVETAP(wavetap_context_destroy)(context)); }},
      {"try-start",
       [](Script &) {
         const wavetap_status status = WAVETAP(wavetap_context_start)(context);
         say(status == WAVETAP_OK ? "started" : WAVETAP(wavetap_last_error)());
       }},
      {"load-library",
       [](Script &s) {
         require(dlopen(s.word().c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr, "dlopen");
       }},
      {"roctx-from",
       [](Script &s) {
         roctx_library = dlopen(s.word().c_str(), RTLD_NOW);
         require(roctx_library != nullptr, "dlopen");
       }},
      {"say-variable",
       [](Script &s) {
         const char *value = getenv(s.word().c_str());
         say(value == nullptr ? "unset" : value);
       }},
      {"frame", [](Script &) { expect_ok(WAVETAP(wavetap_frame)()); }},
      {"wait", [](Script &) { expect_ok(WAVETAP(wavetap_wait)(20000)); }},
      {"mark", [](Script &s) { ROCTX(void(Name), roctxMarkA)(s.word().c_str()); }},
      {"push", [](Script &s) { ROCTX(int(Name), roctxRangePushA)(s.word().c_str()); }},
      {"pop", [](Script &) { require(ROCTX(int(), roctxRangePop)() >= 0, "pop"); }},
      {"range",
       [](Script &s) {
         const uint64_t range = ROCTX(uint64_t(Name), roctxRangeStartA)(s.word().c_str());
         s.block().run();
         ROCTX(void(uint64_t), roctxRangeStop)(range);
       }},
      {"pause", [](Script &) { ROCTX(int(uint64_t), roctxProfilerPause)(0); }},
      {"resume", [](Script &) { ROCTX(int(uint64_t), roctxProfilerResume)(0); }},
  };
  return words;
}
