#pragma once

#include "exact/registry.h"

namespace whydiff::exact::microsoft {

Family block_quantized_operators();
Family integer_product_operators();
Family qlinear_operators();
Family quantized_layer_operators();

}  // namespace whydiff::exact::microsoft
