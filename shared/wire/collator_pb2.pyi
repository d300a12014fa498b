from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Stage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STAGE_UNSPECIFIED: _ClassVar[Stage]
    STAGE_QUEUED: _ClassVar[Stage]
    STAGE_JOINING: _ClassVar[Stage]
    STAGE_TUNING: _ClassVar[Stage]
    STAGE_TRAINING: _ClassVar[Stage]
    STAGE_AUDITING: _ClassVar[Stage]
    STAGE_DONE: _ClassVar[Stage]
    STAGE_FAILED: _ClassVar[Stage]

class Refusal(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFUSAL_UNSPECIFIED: _ClassVar[Refusal]
    REFUSAL_COLLATOR_FAILED: _ClassVar[Refusal]
    REFUSAL_MALFORMED: _ClassVar[Refusal]
    REFUSAL_NOT_A_PARTNER: _ClassVar[Refusal]
    REFUSAL_CERTIFICATE_EXPIRED: _ClassVar[Refusal]
    REFUSAL_INVITE_USED: _ClassVar[Refusal]
    REFUSAL_PROTOCOL_VERSION: _ClassVar[Refusal]
    REFUSAL_IDENTITY_RULES: _ClassVar[Refusal]
    REFUSAL_STALE_PAGE: _ClassVar[Refusal]
    REFUSAL_UPLOAD_INCOMPLETE: _ClassVar[Refusal]
    REFUSAL_NO_SUCH_JOB: _ClassVar[Refusal]
    REFUSAL_NO_RESULT: _ClassVar[Refusal]
    REFUSAL_CANCELLED: _ClassVar[Refusal]
    REFUSAL_TOO_FEW_MATCHED: _ClassVar[Refusal]
    REFUSAL_NEEDS_EXACT_RELEASE: _ClassVar[Refusal]
    REFUSAL_NEEDS_TIMES: _ClassVar[Refusal]
    REFUSAL_AUDIT_FAILED: _ClassVar[Refusal]
    REFUSAL_OUT_OF_MEMORY: _ClassVar[Refusal]
    REFUSAL_DISK_FULL: _ClassVar[Refusal]
    REFUSAL_MAX_CUSTOMERS: _ClassVar[Refusal]
    REFUSAL_MAX_ITEMS: _ClassVar[Refusal]
    REFUSAL_MAX_PURCHASES: _ClassVar[Refusal]
    REFUSAL_MAX_FACTORS: _ClassVar[Refusal]
    REFUSAL_MAX_TRIALS: _ClassVar[Refusal]
    REFUSAL_MAX_QUEUED_JOBS: _ClassVar[Refusal]
    REFUSAL_MAX_CALL_RATE: _ClassVar[Refusal]
    REFUSAL_MAX_OPEN_CALLS: _ClassVar[Refusal]
    REFUSAL_MAX_OPEN_PAGES: _ClassVar[Refusal]
    REFUSAL_OUT_OF_TIME: _ClassVar[Refusal]
    REFUSAL_STORE_TOO_OLD: _ClassVar[Refusal]
    REFUSAL_BUSY: _ClassVar[Refusal]
    REFUSAL_SITES_NOT_ALLOWED: _ClassVar[Refusal]
    REFUSAL_MAX_SITES: _ClassVar[Refusal]
    REFUSAL_NO_EDITION: _ClassVar[Refusal]

class Release(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RELEASE_UNSPECIFIED: _ClassVar[Release]
    RELEASE_COHORT: _ClassVar[Release]
    RELEASE_EXACT: _ClassVar[Release]

class Matching(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MATCHING_UNSPECIFIED: _ClassVar[Matching]
    MATCHING_BLIND: _ClassVar[Matching]
    MATCHING_SHARED_SALT: _ClassVar[Matching]

class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    METHOD_UNSPECIFIED: _ClassVar[Method]
    METHOD_EXPAND: _ClassVar[Method]
    METHOD_IMPUTE: _ClassVar[Method]

class Imputation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    IMPUTATION_UNSPECIFIED: _ClassVar[Imputation]
    IMPUTATION_PROBS_ALL: _ClassVar[Imputation]
    IMPUTATION_PROBS_LAST: _ClassVar[Imputation]
    IMPUTATION_NO_PROB_ALL: _ClassVar[Imputation]
    IMPUTATION_NO_PROB_LAST: _ClassVar[Imputation]

class Engine(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENGINE_UNSPECIFIED: _ClassVar[Engine]
    ENGINE_ALS: _ClassVar[Engine]
    ENGINE_IMPLICIT: _ClassVar[Engine]
    ENGINE_BAYES: _ClassVar[Engine]

class Preset(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PRESET_UNSPECIFIED: _ClassVar[Preset]
    PRESET_TUNED: _ClassVar[Preset]
    PRESET_PAPER: _ClassVar[Preset]

class Signal(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SIGNAL_UNSPECIFIED: _ClassVar[Signal]
    SIGNAL_HOST: _ClassVar[Signal]
    SIGNAL_QUERY: _ClassVar[Signal]
    SIGNAL_TOPIC: _ClassVar[Signal]
STAGE_UNSPECIFIED: Stage
STAGE_QUEUED: Stage
STAGE_JOINING: Stage
STAGE_TUNING: Stage
STAGE_TRAINING: Stage
STAGE_AUDITING: Stage
STAGE_DONE: Stage
STAGE_FAILED: Stage
REFUSAL_UNSPECIFIED: Refusal
REFUSAL_COLLATOR_FAILED: Refusal
REFUSAL_MALFORMED: Refusal
REFUSAL_NOT_A_PARTNER: Refusal
REFUSAL_CERTIFICATE_EXPIRED: Refusal
REFUSAL_INVITE_USED: Refusal
REFUSAL_PROTOCOL_VERSION: Refusal
REFUSAL_IDENTITY_RULES: Refusal
REFUSAL_STALE_PAGE: Refusal
REFUSAL_UPLOAD_INCOMPLETE: Refusal
REFUSAL_NO_SUCH_JOB: Refusal
REFUSAL_NO_RESULT: Refusal
REFUSAL_CANCELLED: Refusal
REFUSAL_TOO_FEW_MATCHED: Refusal
REFUSAL_NEEDS_EXACT_RELEASE: Refusal
REFUSAL_NEEDS_TIMES: Refusal
REFUSAL_AUDIT_FAILED: Refusal
REFUSAL_OUT_OF_MEMORY: Refusal
REFUSAL_DISK_FULL: Refusal
REFUSAL_MAX_CUSTOMERS: Refusal
REFUSAL_MAX_ITEMS: Refusal
REFUSAL_MAX_PURCHASES: Refusal
REFUSAL_MAX_FACTORS: Refusal
REFUSAL_MAX_TRIALS: Refusal
REFUSAL_MAX_QUEUED_JOBS: Refusal
REFUSAL_MAX_CALL_RATE: Refusal
REFUSAL_MAX_OPEN_CALLS: Refusal
REFUSAL_MAX_OPEN_PAGES: Refusal
REFUSAL_OUT_OF_TIME: Refusal
REFUSAL_STORE_TOO_OLD: Refusal
REFUSAL_BUSY: Refusal
REFUSAL_SITES_NOT_ALLOWED: Refusal
REFUSAL_MAX_SITES: Refusal
REFUSAL_NO_EDITION: Refusal
RELEASE_UNSPECIFIED: Release
RELEASE_COHORT: Release
RELEASE_EXACT: Release
MATCHING_UNSPECIFIED: Matching
MATCHING_BLIND: Matching
MATCHING_SHARED_SALT: Matching
METHOD_UNSPECIFIED: Method
METHOD_EXPAND: Method
METHOD_IMPUTE: Method
IMPUTATION_UNSPECIFIED: Imputation
IMPUTATION_PROBS_ALL: Imputation
IMPUTATION_PROBS_LAST: Imputation
IMPUTATION_NO_PROB_ALL: Imputation
IMPUTATION_NO_PROB_LAST: Imputation
ENGINE_UNSPECIFIED: Engine
ENGINE_ALS: Engine
ENGINE_IMPLICIT: Engine
ENGINE_BAYES: Engine
PRESET_UNSPECIFIED: Preset
PRESET_TUNED: Preset
PRESET_PAPER: Preset
SIGNAL_UNSPECIFIED: Signal
SIGNAL_HOST: Signal
SIGNAL_QUERY: Signal
SIGNAL_TOPIC: Signal

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CertificateRequest(_message.Message):
    __slots__ = ("signing_request",)
    SIGNING_REQUEST_FIELD_NUMBER: _ClassVar[int]
    signing_request: bytes
    def __init__(self, signing_request: _Optional[bytes] = ...) -> None: ...

class Certificate(_message.Message):
    __slots__ = ("der",)
    DER_FIELD_NUMBER: _ClassVar[int]
    der: bytes
    def __init__(self, der: _Optional[bytes] = ...) -> None: ...

class Versions(_message.Message):
    __slots__ = ("protocol", "identity_rules")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_RULES_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    identity_rules: int
    def __init__(self, protocol: _Optional[int] = ..., identity_rules: _Optional[int] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("release", "matching", "min_matched", "max_factors", "identifiers", "allow_sites")
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    MATCHING_FIELD_NUMBER: _ClassVar[int]
    MIN_MATCHED_FIELD_NUMBER: _ClassVar[int]
    MAX_FACTORS_FIELD_NUMBER: _ClassVar[int]
    IDENTIFIERS_FIELD_NUMBER: _ClassVar[int]
    ALLOW_SITES_FIELD_NUMBER: _ClassVar[int]
    release: Release
    matching: Matching
    min_matched: int
    max_factors: int
    identifiers: int
    allow_sites: bool
    def __init__(self, release: _Optional[_Union[Release, str]] = ..., matching: _Optional[_Union[Matching, str]] = ..., min_matched: _Optional[int] = ..., max_factors: _Optional[int] = ..., identifiers: _Optional[int] = ..., allow_sites: bool = ...) -> None: ...

class MatchingKey(_message.Message):
    __slots__ = ("public_key",)
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    public_key: bytes
    def __init__(self, public_key: _Optional[bytes] = ...) -> None: ...

class Backlog(_message.Message):
    __slots__ = ("identifiers",)
    IDENTIFIERS_FIELD_NUMBER: _ClassVar[int]
    identifiers: int
    def __init__(self, identifiers: _Optional[int] = ...) -> None: ...

class PageRequest(_message.Message):
    __slots__ = ("most",)
    MOST_FIELD_NUMBER: _ClassVar[int]
    most: int
    def __init__(self, most: _Optional[int] = ...) -> None: ...

class BlindedPage(_message.Message):
    __slots__ = ("page", "points")
    PAGE_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    page: int
    points: bytes
    def __init__(self, page: _Optional[int] = ..., points: _Optional[bytes] = ...) -> None: ...

class EvaluatedPage(_message.Message):
    __slots__ = ("page", "proof_and_points")
    PAGE_FIELD_NUMBER: _ClassVar[int]
    PROOF_AND_POINTS_FIELD_NUMBER: _ClassVar[int]
    page: int
    proof_and_points: bytes
    def __init__(self, page: _Optional[int] = ..., proof_and_points: _Optional[bytes] = ...) -> None: ...

class UploadPart(_message.Message):
    __slots__ = ("header", "chunk", "commit")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    header: UploadHeader
    chunk: bytes
    commit: UploadCommit
    def __init__(self, header: _Optional[_Union[UploadHeader, _Mapping]] = ..., chunk: _Optional[bytes] = ..., commit: _Optional[_Union[UploadCommit, _Mapping]] = ...) -> None: ...

class UploadHeader(_message.Message):
    __slots__ = ("key", "replaces", "customers", "items", "purchases", "options", "settings", "settings_edition", "placebo", "before", "sites")
    KEY_FIELD_NUMBER: _ClassVar[int]
    REPLACES_FIELD_NUMBER: _ClassVar[int]
    CUSTOMERS_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    PURCHASES_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_EDITION_FIELD_NUMBER: _ClassVar[int]
    PLACEBO_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    replaces: bytes
    customers: int
    items: int
    purchases: int
    options: Options
    settings: _containers.RepeatedCompositeFieldContainer[Setting]
    settings_edition: int
    placebo: bool
    before: int
    sites: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, key: _Optional[bytes] = ..., replaces: _Optional[bytes] = ..., customers: _Optional[int] = ..., items: _Optional[int] = ..., purchases: _Optional[int] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., settings: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ..., settings_edition: _Optional[int] = ..., placebo: bool = ..., before: _Optional[int] = ..., sites: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: int
    value: float
    def __init__(self, name: _Optional[int] = ..., value: _Optional[float] = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ("method", "imputation", "engine", "preset", "factors", "signals", "trials")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    IMPUTATION_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    PRESET_FIELD_NUMBER: _ClassVar[int]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    method: Method
    imputation: Imputation
    engine: Engine
    preset: Preset
    factors: int
    signals: _containers.RepeatedScalarFieldContainer[Signal]
    trials: int
    def __init__(self, method: _Optional[_Union[Method, str]] = ..., imputation: _Optional[_Union[Imputation, str]] = ..., engine: _Optional[_Union[Engine, str]] = ..., preset: _Optional[_Union[Preset, str]] = ..., factors: _Optional[int] = ..., signals: _Optional[_Iterable[_Union[Signal, str]]] = ..., trials: _Optional[int] = ...) -> None: ...

class UploadCommit(_message.Message):
    __slots__ = ("size", "sha256")
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    size: int
    sha256: bytes
    def __init__(self, size: _Optional[int] = ..., sha256: _Optional[bytes] = ...) -> None: ...

class JobRef(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    def __init__(self, job: _Optional[bytes] = ...) -> None: ...

class JobStatus(_message.Message):
    __slots__ = ("stage", "percent", "refusal", "outcome")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    stage: Stage
    percent: int
    refusal: Refusal
    outcome: Outcome
    def __init__(self, stage: _Optional[_Union[Stage, str]] = ..., percent: _Optional[int] = ..., refusal: _Optional[_Union[Refusal, str]] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("matched", "cap_reached", "edition", "tuned", "settings")
    MATCHED_FIELD_NUMBER: _ClassVar[int]
    CAP_REACHED_FIELD_NUMBER: _ClassVar[int]
    EDITION_FIELD_NUMBER: _ClassVar[int]
    TUNED_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    matched: int
    cap_reached: bool
    edition: int
    tuned: bool
    settings: _containers.RepeatedCompositeFieldContainer[Setting]
    def __init__(self, matched: _Optional[int] = ..., cap_reached: bool = ..., edition: _Optional[int] = ..., tuned: bool = ..., settings: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ("job", "skip")
    JOB_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    skip: int
    def __init__(self, job: _Optional[bytes] = ..., skip: _Optional[int] = ...) -> None: ...

class FactorChunk(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: bytes
    def __init__(self, values: _Optional[bytes] = ...) -> None: ...

class JobList(_message.Message):
    __slots__ = ("jobs",)
    class Entry(_message.Message):
        __slots__ = ("job", "stage", "refusal", "submitted")
        JOB_FIELD_NUMBER: _ClassVar[int]
        STAGE_FIELD_NUMBER: _ClassVar[int]
        REFUSAL_FIELD_NUMBER: _ClassVar[int]
        SUBMITTED_FIELD_NUMBER: _ClassVar[int]
        job: bytes
        stage: Stage
        refusal: Refusal
        submitted: int
        def __init__(self, job: _Optional[bytes] = ..., stage: _Optional[_Union[Stage, str]] = ..., refusal: _Optional[_Union[Refusal, str]] = ..., submitted: _Optional[int] = ...) -> None: ...
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[JobList.Entry]
    def __init__(self, jobs: _Optional[_Iterable[_Union[JobList.Entry, _Mapping]]] = ...) -> None: ...
