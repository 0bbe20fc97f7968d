#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>

#include <CLI/CLI.hpp>

#include "arguments.hpp"
#include "commands.hpp"
#include "onnxhl/core/support/text.hpp"

namespace onnxhl::cli {
namespace {

enum ExitCode : unsigned char { success, failure, usage_error };

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", ONNXHL_VERSION);
    app_.require_subcommand(1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.footer(
        "\nExamples:\n"
        "onnxhl inspect model.onnx\n"
        "onnxhl run model.onnx --input images=photo.jpg\n"
        "onnxhl run --help\n\n"
        "Exit codes: 0 success; 1 an invalid model or input, or a failed case; 2 a usage error.\n");
    add_inspect_command();
    add_run_command();
    add_test_command();
    add_bench_command();
    add_diff_command();
  }

  ExitCode execute(int argc, char** argv) {
    try {
      app_.parse(argc, app_.ensure_utf8(argv));
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? success : usage_error;
    }
    return selected_action_(options_) ? success : failure;
  }

 private:
  using Action = bool (*)(const Options&);

  CLI::App& add_command(const char* name, const char* description, Action action, const std::string& examples) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.callback([this, action] { selected_action_ = action; });
    command.footer("\nExamples:\n" + examples + "\n");
    command.add_option("--threads", options_.threads, "Threads to use (default: all cores)")
        ->check(CLI::Range(0, 1024).description(""));
    command.add_flag("--no-optimize", options_.no_optimize, "Disable graph optimisation");
    command.add_flag("--json", options_.json, "Print JSON instead of text");
    return command;
  }

  static CLI::Validator make_non_negative_validator() {
    const auto validate = [](const std::string& argument) {
      const double number = std::strtod(argument.c_str(), nullptr);
      return number >= 0 && std::isfinite(number) ? "" : text("expected a finite number >= 0, but got '{}'", argument);
    };
    return {validate, ""};
  }

  /// Replaces a fraction such as "1/255" in `argument` with its quotient. Any other text is left for CLI11 to validate.
  static std::string evaluate_fraction(std::string& argument) {
    if (const std::optional<double> quotient = parse_fraction(argument)) argument = text("{}", *quotient);
    return "";
  }

  void add_tolerance_options(CLI::App& command) {
    const auto add_tolerance_option = [&](const char* name, std::optional<double>& value, const char* description) {
      command.add_option(name, value, description)->check(make_non_negative_validator());
    };
    add_tolerance_option("--rtol", options_.tolerance.rtol, "Tolerance relative to each expected value");
    add_tolerance_option("--atol", options_.tolerance.atol, "Absolute tolerance");
    add_tolerance_option("--scale", options_.tolerance.scale, "Tolerance relative to the largest expected value");
  }

  /// Returns a validator that accepts NAME=VALUE. Its error message quotes `syntax`.
  static CLI::Validator make_assignment_validator(const std::string& syntax) {
    return {[syntax](const std::string& argument) {
              return split_assignment(argument) ? "" : text("expected {}, but got '{}'", syntax, argument);
            },
            ""};
  }

  void add_model_option(CLI::App& command) { command.add_option("MODEL", options_.model, "An .onnx file")->required(); }

  void add_input_options(CLI::App& command) {
    add_model_option(command);
    command.add_option("--input", options_.inputs, "An input from a .npy, .pb, PNG or JPEG file; repeat it")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false)
        ->check(make_assignment_validator("NAME=FILE"));
    command.add_option("--input-dir", options_.input_dir, "A directory of input_K.pb files")->type_name("DIR");
    ImageOptions& image = options_.image;
    CLI::App& images = *command.add_option_group("Images", "Samples, 0 to 255, become (sample * scale - mean) / std");
    images.add_option("--image-scale", image.scale, "Default 1; 1/255 gives 0 to 1")
        ->transform(CLI::Validator(evaluate_fraction, ""));
    images.add_option("--image-size", image.size, "For dynamic dimensions; default: the image's size")
        ->option_text("WxH")
        ->delimiter('x')
        ->expected(2)
        ->allow_extra_args(false)
        ->check(CLI::Range(1, 1 << 16).description(""));
    images.add_option("--image-mean", image.mean, "One value, or one per channel")
        ->delimiter(',')
        ->allow_extra_args(false);
    images.add_option("--image-std", image.standard_deviation, "One value, or one per channel")
        ->delimiter(',')
        ->allow_extra_args(false);
    images.add_option("--image-channels", image.channels, "Default rgb")->check(CLI::IsMember({"rgb", "bgr"}));
    for (CLI::Option* option : images.get_options()) {
      option->each([&image, name = option->get_name()](const std::string&) { image.given_option = name; });
    }
  }

  void add_shape_option(CLI::App& command) {
    const auto validate = [](const std::string& argument) {
      return parse_shape(argument) ? "" : text("expected NAME=1,3,416,416 or NAME=1,8..256, but got '{}'", argument);
    };
    command.add_option("--shape", options_.shapes, "The shape of a synthetic input; 8..256 changes on each call")
        ->type_name("NAME=DIMS")
        ->allow_extra_args(false)
        ->check(CLI::Validator(validate, ""));
  }

  void add_inspect_command() {
    CLI::App& command =
        add_command("inspect", "Show a model's inputs and operators, and whether it will run", run_inspect_command,
                    "onnxhl inspect model.onnx\n"
                    "onnxhl inspect model.onnx --shape images=1,3,640,640");
    add_model_option(command);
    add_shape_option(command);
  }

  void add_run_command() {
    CLI::App& command = add_command("run", "Run a model once, and summarise or save its outputs", run_model_command,
                                    "onnxhl run model.onnx --input x=x.npy --output-dir out\n"
                                    "onnxhl run model.onnx --input-dir test_data_set_0 --output conv3_out\n"
                                    "onnxhl run model.onnx --input images=photo.jpg --image-mean 104,117,123");
    add_input_options(command);
    command.add_option("--output", options_.outputs, "An intermediate value to return too; repeat it")
        ->type_name("NAME")
        ->allow_extra_args(false);
    CLI::Option* output_directory =
        command.add_option("--output-dir", options_.output_dir, "The directory for the output_K files")
            ->type_name("DIR");
    command.add_option("--format", options_.format, "The format of the output files; default npy")
        ->check(CLI::IsMember({"npy", "pb"}))
        ->needs(output_directory);
  }

  void add_bench_command() {
    CLI::App& command = add_command("bench", "Time whole runs after a warm-up", run_bench_command,
                                    "onnxhl bench model.onnx --threads 1\n"
                                    "onnxhl bench model.onnx --shape input_ids=1,8..256\n"
                                    "onnxhl bench model.onnx --input-dir test_data_set_0 --profile");
    add_input_options(command);
    add_shape_option(command);
    command.add_option("--seconds", options_.seconds, "The measurement duration; default 2")
        ->check(make_non_negative_validator());
    command.add_flag("--profile", options_.profile, "Also time each step, and total them by operator");
    command.add_option("--trace", options_.trace, "Write the profile as a trace that Perfetto opens")
        ->type_name("FILE");
  }

  void add_diff_command() {
    CLI::App& command = add_command("diff", "Find the first node whose result differs from another runtime's",
                                    run_diff_command, "onnxhl diff model.onnx reference --input x=x.npy");
    add_input_options(command);
    command
        .add_option("REFERENCE", options_.reference, "A directory of .pb or .npy tensors, named as the model's values")
        ->required();
    add_tolerance_options(command);
  }

  void add_test_command() {
    CLI::App& command =
        add_command("test", "Run every ONNX backend-test case in or below the directories", run_test_command,
                    "onnxhl test onnx/backend/test/data/node\n"
                    "onnxhl test models --scale 3e-4");
    command.add_option("FOLDER", options_.directories, "A case, or a directory of cases")->required();
    command.add_option("--expected-failures", options_.expected_failures, "A file of case names that must fail");
    add_tolerance_options(command);
  }

  CLI::App app_{"Runs, checks and times ONNX models.", "onnxhl"};
  Options options_;
  Action selected_action_ = nullptr;
};

}  // namespace
}  // namespace onnxhl::cli

int main(int argc, char** argv) {
  try {
    const int code = onnxhl::cli::CommandLine().execute(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw std::runtime_error("cannot write to standard output");
    return code;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "onnxhl: %s\n", error.what());
    return onnxhl::cli::failure;
  }
}
