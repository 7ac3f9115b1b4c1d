package pmixbind

// #include "binding.h"
import "C"
import (
	"fmt"
	"slices"
	"unsafe"
)

// groupData are the keys of what a group's nodes must exchange. libpmix 4.2 and 5 put it all in one
// byte object. Version 6 has an array for each process.
var groupData = []string{C.PMIX_GROUP_ENDPT_DATA, C.PMIX_GROUP_INFO, "pmix.grp.infoarray"}

// group serves PMIx_Group_construct and _destruct, by which Open MPI 5 makes a communicator from a group.
func (call *upcall) group(config Config) C.pmix_status_t {
	if config.Services == nil || call.nprocs == 0 {
		return call.refuse(config, "PMIx_Group_construct without a list of members")
	}
	infos := call.infos()
	if call.code == C.PMIX_GROUP_DESTRUCT && numberAt(infos, C.PMIX_GROUP_LOCAL_ONLY) >= 0 {
		return C.PMIX_OPERATION_SUCCEEDED // after any other status, libpmix 5 asks again and frees the request twice
	}
	var packed C.pmix_data_buffer_t
	defer func() { C.free(unsafe.Pointer(packed.base_ptr)) }()
	for i := range infos {
		if !slices.Contains(groupData, keyOf(&infos[i])) {
			continue
		}
		if status := C.call_PMIx_Data_pack(&packed, unsafe.Pointer(&infos[i]), C.PMIX_INFO); status != C.PMIX_SUCCESS {
			return status
		}
	}
	members := procsAttr(C.PMIX_GROUP_MEMBERSHIP, slices.Clone(unsafe.Slice(call.procs, call.nprocs)))
	id, reply := fmt.Sprint(call.code, " ", C.GoString(call.data)), call.infoReply()
	own := goBytes(packed.base_ptr, packed.bytes_used)
	config.Services.Group(id, goProcs(call.procs, call.nprocs), own, func(all []byte, context uint64, ok bool) {
		reply([]attribute{sizeAttr(C.PMIX_GROUP_CONTEXT_ID, context), members, groupDataAttr(all)}, ok)
	})
	return C.PMIX_SUCCESS
}

// groupDataAttr unpacks the data that a group's nodes have contributed, and joins their byte objects into one.
func groupDataAttr(data []byte) attribute {
	return func(list unsafe.Pointer) error {
		start := C.CBytes(data)
		defer C.free(start)
		size := C.size_t(len(data))
		packed := C.pmix_data_buffer_t{
			base_ptr: (*C.char)(start), unpack_ptr: (*C.char)(start), pack_ptr: (*C.char)(unsafe.Add(start, size)),
			bytes_allocated: size, bytes_used: size,
		}
		var joined []byte
		for packed.unpack_ptr != packed.pack_ptr {
			var info C.pmix_info_t
			status := C.call_PMIx_Data_unpack(&packed, unsafe.Pointer(&info), C.PMIX_INFO)
			if info.value._type == C.PMIX_BYTE_OBJECT {
				object := (*C.pmix_byte_object_t)(unsafe.Pointer(&info.value.data))
				joined = append(joined, goBytes(object.bytes, object.size)...)
			} else if status == C.PMIX_SUCCESS {
				status = C.call_PMIx_Info_list_xfer(list, &info)
			}
			C.call_PMIx_Value_destruct(&info.value)
			if err := check("read a group's data", status); err != nil {
				return err
			}
		}
		if joined == nil {
			return nil
		}
		return bytesAttr(C.PMIX_GROUP_ENDPT_DATA, joined)(list)
	}
}
