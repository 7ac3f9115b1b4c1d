package environ

// These are prefixes of the tuning parameters that only the launcher may set, since a user's value could keep a rank
// from reaching its launcher.
var (
	PMIxLink = []string{
		"PMIX_MCA_gds=", "PMIX_MCA_psec=", "PMIX_MCA_ptl=", "PMIX_MCA_ptl_tcp_", "PMIX_MCA_ptl_base_",
	}
	OpenMPILink = []string{
		"OMPI_MCA_schizo=", "OMPI_MCA_pmix=", "OMPI_MCA_ess=", "OMPI_MCA_ess_base_", "OMPI_MCA_orte_ess_",
		"OMPI_MCA_mpi_oversubscribe=", "OMPI_MCA_orte_precondition_transports=", "OMPI_MCA_orte_bound_at_launch=",
	}
)

// PMIxServer holds the prefixes of the variables that lead a process to a launcher's PMIx server, and of those that
// choose a data store, transport or credential that another server may not offer.
var PMIxServer = append([]string{
	"PMIX_ID=", "PMIX_NAMESPACE=", "PMIX_RANK=", "PMIX_HOSTNAME=", "PMIX_VERSION=",
	"PMIX_SERVER_", "PMIX_SYSTEM_TMPDIR=", "PMIX_DSTORE_", "PMIX_BFROP_BUFFER_TYPE=",
	"PMIX_GDS_MODULE=", "PMIX_PTL_MODULE=", "PMIX_SECURITY_MODE=",
}, PMIxLink...)
