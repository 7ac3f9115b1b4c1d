package pmixbind

// #include "binding.h"
import "C"

import (
	"runtime"
	"unsafe"
)

// An attribute is a key with a typed value. It adds a copy of itself to one of libpmix's lists.
type attribute func(list unsafe.Pointer) error

func add(list unsafe.Pointer, key string, value unsafe.Pointer, kind C.pmix_data_type_t) error {
	cKey := C.CString(key)
	defer C.free(unsafe.Pointer(cKey))
	return check("store "+key, C.call_PMIx_Info_list_add(list, cKey, value, kind))
}

func scalar[T bool | uint32 | uint64 | Rank](key string, value T, kind C.pmix_data_type_t) attribute {
	return func(list unsafe.Pointer) error { return add(list, key, unsafe.Pointer(&value), kind) }
}

func flagAttr(key string) attribute             { return scalar(key, true, C.PMIX_BOOL) }
func uint32Attr(key string, n int) attribute    { return scalar(key, uint32(n), C.PMIX_UINT32) }
func rankAttr(key string, value Rank) attribute { return scalar(key, value, C.PMIX_PROC_RANK) }

func sizeAttr(key string, n uint64) attribute { return scalar(key, n, C.PMIX_SIZE) }

func procAttr(key string, proc *C.pmix_proc_t) attribute {
	return func(list unsafe.Pointer) error { return add(list, key, unsafe.Pointer(proc), C.PMIX_PROC) }
}

func bytesAttr(key string, data []byte) attribute {
	return func(list unsafe.Pointer) error {
		object := C.pmix_byte_object_t{bytes: (*C.char)(C.CBytes(data)), size: C.size_t(len(data))}
		defer C.free(unsafe.Pointer(object.bytes))
		return add(list, key, unsafe.Pointer(&object), C.PMIX_BYTE_OBJECT)
	}
}

func procsAttr(key string, procs []C.pmix_proc_t) attribute {
	return func(list unsafe.Pointer) error {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&procs[0])
		array := C.pmix_data_array_t{_type: C.PMIX_PROC, size: C.size_t(len(procs)), array: unsafe.Pointer(&procs[0])}
		return add(list, key, unsafe.Pointer(&array), C.PMIX_DATA_ARRAY)
	}
}

func stringAttr(key, value string) attribute {
	return func(list unsafe.Pointer) error {
		cValue := unsafe.Pointer(C.CString(value))
		defer C.free(cValue)
		return add(list, key, cValue, C.PMIX_STRING)
	}
}

func arrayAttr(key string, members ...attribute) attribute {
	return func(list unsafe.Pointer) error {
		array, err := newArray(members)
		if err != nil {
			return err
		}
		defer C.bind_release_array(unsafe.Pointer(array))
		return add(list, key, unsafe.Pointer(array), C.PMIX_DATA_ARRAY)
	}
}

func stubTopologyAttr(list unsafe.Pointer) error {
	return check("make a topology", C.bind_list_add_stub_topology(list))
}

// newArray returns attributes in the form that libpmix takes. The caller frees the array with bind_release_array.
func newArray(attributes []attribute) (*C.pmix_data_array_t, error) {
	list := C.call_PMIx_Info_list_start()
	defer C.call_PMIx_Info_list_release(list)
	for _, addTo := range attributes {
		if err := addTo(list); err != nil {
			return nil, err
		}
	}
	array := (*C.pmix_data_array_t)(C.calloc(1, C.sizeof_pmix_data_array_t))
	if len(attributes) == 0 {
		return array, nil
	}
	return array, check("make an array", C.call_PMIx_Info_list_convert(list, array))
}

func keyOf(info *C.pmix_info_t) string { return C.GoString(&info.key[0]) }

func textOf(info *C.pmix_info_t) (text string, isText bool) {
	if info.value._type != C.PMIX_STRING {
		return "", false
	}
	return C.GoString(*(**C.char)(unsafe.Pointer(&info.value.data))), true
}

// numberAt returns the value of the attribute with some key, or -1 if it is absent or false.
func numberAt(infos []C.pmix_info_t, key string) int {
	for i := range infos {
		if keyOf(&infos[i]) == key {
			return int(C.bind_number(&infos[i].value))
		}
	}
	return -1
}
