package placement

var (
	ErrInvalidPlan  = errInvalidPlan
	ConflictingJobs = (*Plan).conflictingJobs
	Check           = (*Plan).check
)
