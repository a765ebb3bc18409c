whydiff_worker(openvino)
