#include "commands/doctor/codes.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>

#include "commands/doctor/code_tables.h"
#include "commands/doctor/doctor.h"
#include "commands/doctor/failure.h"

namespace whydiff {
namespace {

/// Level Zero's codes are known by their hexadecimal digits.
constexpr std::int64_t kLeastHexadecimal = 0x70000000;

/// Those that `doctor`'s own calls may return. `--explain` does not take them.
constexpr ErrorCode kVulkanCodes[] = {
    {-1, "VK_ERROR_OUT_OF_HOST_MEMORY"},    {-2, "VK_ERROR_OUT_OF_DEVICE_MEMORY"},
    {-3, "VK_ERROR_INITIALIZATION_FAILED"}, {-4, "VK_ERROR_DEVICE_LOST"},
    {-6, "VK_ERROR_LAYER_NOT_PRESENT"},     {-7, "VK_ERROR_EXTENSION_NOT_PRESENT"},
    {-8, "VK_ERROR_FEATURE_NOT_PRESENT"},   {-9, "VK_ERROR_INCOMPATIBLE_DRIVER"},
    {-10, "VK_ERROR_TOO_MANY_OBJECTS"},     {-13, "VK_ERROR_UNKNOWN"},
};

struct Api {
  std::string name;
  std::span<const ErrorCode> codes;
};

const std::vector<Api>& apis() {
  static const std::vector<Api> kApis{{"OpenCL", opencl_error_codes()},
                                      {name_of(Layer::onednn), kOneDnnCodes},
                                      {"SYCL (DPC++)", kPluginCodes},
                                      {"SYCL (DPC++)", kUnifiedRuntimeCodes},
                                      {"SYCL", kSyclCodes},
                                      {name_of(Layer::level_zero), kLevelZeroCodes},
                                      {"NVIDIA's OpenCL", kNvidiaCodes}};
  return kApis;
}

std::string number_text(std::int64_t code) {
  return code >= kLeastHexadecimal ? fmt::format("{:#x}", code) : std::to_string(code);
}

Names words_of(const std::string& text) {
  std::string plain = lower_case(text);
  // Typeset pages have a true minus sign.
  for (std::size_t at = 0; (at = plain.find("\u2212")) != std::string::npos;) plain.replace(at, 3, "-");
  for (char& letter : plain) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 &&
        std::string_view("_-:.").find(letter) == std::string::npos)
      letter = ' ';
  }
  Names words = split(plain, ' ');
  for (std::string& word : words) word.erase(word.find_last_not_of(".:") + 1);
  std::erase(words, "");
  return words;
}

std::optional<std::int64_t> number_in(std::string_view word) {
  if (word.rfind(':') != std::string_view::npos) word.remove_prefix(word.rfind(':') + 1);
  const bool is_hexadecimal = word.starts_with("0x");
  if (is_hexadecimal) word.remove_prefix(2);
  std::uint32_t bits = 0;
  const bool is_negative = word.starts_with('-');
  const auto [end, error] =
      std::from_chars(word.data() + int{is_negative}, word.data() + word.size(), bits, is_hexadecimal ? 16 : 10);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  // A negative code is often printed as unsigned.
  return is_negative ? -std::int64_t{bits} : std::int64_t{static_cast<std::int32_t>(bits)};
}

/// A name may stand after a namespace, and DPC++ and oneDNN have second spellings of theirs.
bool is_named(const ErrorCode& code, const std::string& word) {
  const std::string name = lower_case(code.name);
  Names spellings{name};
  if (name.starts_with("cl_"))
    spellings.insert(spellings.end(), {"pi_" + name.substr(3), "pi_error_" + name.substr(3)});
  if (name.starts_with("dnnl_")) spellings.push_back("status::" + name.substr(5));
  return std::ranges::any_of(
      spellings, [&](const std::string& spelling) { return word == spelling || word.ends_with(":" + spelling); });
}

template <typename Matches>
std::vector<KnownCode> codes_where(const Names& words, Matches matches) {
  std::vector<KnownCode> found;
  for (const Api& api : apis()) {
    for (const ErrorCode& code : api.codes) {
      if (std::ranges::none_of(words, [&](const std::string& word) { return matches(code, word); })) continue;
      found.push_back({api.name, std::string(code.name)});
      if (code.number != kNoNumber) found.back().code = code.number;
    }
  }
  return found;
}

}  // namespace

std::string code_text(Layer layer, std::int64_t code) {
  std::vector<Api> named = apis();
  named.push_back({name_of(Layer::vulkan), kVulkanCodes});
  for (const Api& each : named) {
    const auto known = std::ranges::find(each.codes, code, &ErrorCode::number);
    if (each.name == name_of(layer) && known != each.codes.end())
      return fmt::format("{} ({})", known->name, number_text(code));
  }
  return number_text(code);
}

std::vector<KnownCode> codes_in(const std::string& text) {
  Names words = words_of(text);
  auto found = codes_where(words, is_named);
  if (found.empty() && words.size() == 1) {
    found = codes_where(words, [](const ErrorCode& code, const std::string& word) {
      const std::string name = lower_case(code.name);
      return name == "cl_" + word || name == "dnnl_" + word || name == "errc::" + word ||
             name.ends_with("_error_" + word);
    });
  }
  if (!found.empty()) return found;
  // Beside a negative number, a positive one is more likely a line or a device.
  const auto is_negative = [](const std::string& word) { return number_in(word).value_or(0) < 0; };
  if (std::ranges::any_of(words, is_negative)) std::erase_if(words, std::not_fn(is_negative));
  return codes_where(words,
                     [](const ErrorCode& code, const std::string& word) { return number_in(word) == code.number; });
}

Report explain_error(const std::string& code) {
  const auto results = std::make_shared<DoctorResults>(DoctorResults{DoctorResults::Source::code});
  results->codes = codes_in(code);
  const std::vector<KnownCode> negated =
      code.starts_with('-') || !number_in(code) || code == "0" ? std::vector<KnownCode>{} : codes_in("-" + code);
  if (results->codes.empty()) {
    throw Error(
        "--explain knows no OpenCL, SYCL, Level Zero or oneDNN code in \"{}\". Give a number such as -999, or a name "
        "such as CL_OUT_OF_RESOURCES.{}",
        code, negated.empty() ? "" : fmt::format(" If a minus sign was lost, -{} is {}.", code, negated[0].name));
  }
  Report report{"doctor"};
  report.findings.push_back(doctor_finding(Cause::consistent, doctor_facts::CodeLookedUp{}));
  if (!negated.empty()) report.notes.emplace_back(DoctorFact{doctor_facts::LostMinusSign{code, negated[0].name}});
  report.doctor = results;
  return report;
}

}  // namespace whydiff
