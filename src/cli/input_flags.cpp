#include "input_flags.h"

namespace whydiff {

const Names kStoredTypes{"f64", "f32", "f16", "bf16", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "i64",
                         "i32", "i16", "i8",  "u64",  "u32",      "u16",        "u8",     "bool"};

void add_input_flags(const Syntax& syntax, InputRequest& request, Samples samples) {
  syntax.add("--input", "X",
             samples == Samples::one
                 ? "NAME=FILE, or an .npz or folder with every input (made up)"
                 : "NAME=FILE, an .npz or folder with every input, or a folder of such samples (made up)",
             &request.inputs);
  syntax.add("--shape", "NAME=1x3x224x224", "The shape of a made-up input, or of a raw file", &request.shapes);
  syntax.add("--seed", "N", "The seed of made-up inputs (0)", &request.seed);
  add_input_file_flags(syntax, request);
}

void add_input_file_flags(const Syntax& syntax, InputRequest& request) {
  const auto* group = "Files for --input";
  syntax
      .add("--input-layout", "LAYOUT", "Of a raw file: NCHW, NHWC, NC1HWC0 or FRACTAL_NZ (the model's own)",
           &request.layout)
      .one_of({"NCHW", "NHWC", "NC1HWC0", "FRACTAL_NZ"})
      .group(group);
  syntax
      .add("--input-dtype", "TYPE", "Of a raw file, such as f32, f16, bf16, i64 or u8 (the model's own)",
           &request.dtype)
      .one_of(kStoredTypes)
      .group(group);
  syntax
      .add("--mean", "M[,M,M]", "Subtract this from an image's pixels, which run from 0 to 255 (0)",
           &request.images.mean)
      .split_at(',')
      .group(group);
  syntax.add("--scale", "S[,S,S]", "Then multiply by this, such as 1/255 (1)", &request.images.scale)
      .split_at(',')
      .group(group);
  syntax
      .add("--channel-order", "", "The order in which the model takes an image's colours (rgb)",
           &request.images.channel_order)
      .one_of({"rgb", "bgr"})
      .group(group);
}

}  // namespace whydiff
