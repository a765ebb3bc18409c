whydiff_library(exact USES graph PRIVATE Eigen3::Eigen)
