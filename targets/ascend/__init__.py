"""The target `ascend`: Ascend C for Huawei's NPUs."""
