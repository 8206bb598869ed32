// The types in Huawei's signatures. With the real headers, every definition is checked against its prototype.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef VENDOR_HEADERS
#include <acl/acl.h>
#include <hccl/hccl.h>
#else
using aclError = int;
using aclrtContext = void*;
using aclrtStream = void*;
using aclrtEvent = void*;
using aclrtStreamStatus = int;
using aclrtMemMallocPolicy = int;
using aclrtMemcpyKind = int;
using aclrtMemAttr = int;
using aclCANNPackageName = int;
struct aclCANNPackageVersion {
    char version[128], rest[384];
};

using HcclResult = int;
using HcclDataType = int;
using HcclReduceOp = int;
using HcclComm = void*;
struct HcclRootInfo {
    char internal[4108];
};
struct HcclCommConfig {
    char reserved[24];
    uint32_t hcclBufferSize;
};
struct HcclSendRecvItem {
    int sendRecvType;
    void* buf;
    uint64_t count;
    HcclDataType dataType;
    uint32_t remoteRank;
};
#endif

static_assert(sizeof(aclCANNPackageVersion) == 512 && sizeof(HcclRootInfo) == 4108);
static_assert(offsetof(HcclCommConfig, hcclBufferSize) == 24);
static_assert(sizeof(HcclSendRecvItem) == 32 && offsetof(HcclSendRecvItem, remoteRank) == 28);
