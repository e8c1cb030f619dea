// What the host's tiling library knows of the chip.
#pragma once
#include <acl/acl.h>

namespace platform_ascendc {

class PlatformAscendC {
  friend class PlatformAscendCManager;
  PlatformAscendC() = default;

  static uint32_t cores(aclrtDevAttr kind) {
    int64_t count = 0;
    aclrtGetDeviceInfo(0, kind, &count);
    return count;
  }

 public:
  uint32_t GetCoreNumAic() const { return cores(ACL_DEV_ATTR_CUBE_CORE_NUM); }
  uint32_t GetCoreNumAiv() const { return cores(ACL_DEV_ATTR_VECTOR_CORE_NUM); }
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
};

class PlatformAscendCManager {
 public:
  static PlatformAscendC* GetInstance() {
    static PlatformAscendC only;
    return &only;
  }
};

}  // namespace platform_ascendc
