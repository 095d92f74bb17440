/** What an error from ECS means for the caller. */
export type FaultClass =
  | 'Throttled'
  | 'OutcomeUnknown'
  | 'Busy'
  | 'WrongState'
  | 'TokenConflict'
  | 'Shortage'
  | 'Access'
  | 'BadSpec'
  | 'NotFound'
  | 'DeleteBlocked'
  | 'Refused';

// The first match wins. HTTP statuses are no guide: one code comes with several.
const CLASSES: [FaultClass, RegExp][] = [
  ['Throttled', /Throttling/],
  ['OutcomeUnknown', /^(InternalError|ServiceUnavailable|UnknownError)/],
  ['Busy', /^(LastTokenProcessing|IdempotentProcessing|OperationConflict|OperationDenied\.CreatingConflict)$/],
  ['Busy', /^(SignatureNonceUsed|IncorrectVSwitchStatus)$/],
  ['WrongState', /^IncorrectInstanceStatus/],
  ['TokenConflict', /^(IdempotentParameterMismatch|InvalidIdempotenceParameter\.Mismatch)$/],
  ['Shortage', /^(OperationDenied\.NoStock|Zone\.NotOnSale|QuotaExceed|SecurityGroupInstanceLimitExceed)/],
  ['Access', /^(InvalidAccessKeyId|IncompleteSignature|SignatureDoesNotMatch|IllegalTimestamp|InvalidTimeStamp)/],
  ['Access', /^(Forbidden|Forbbiden|NoPermission|InvalidUser\.PassRoleForbidden)/],
  ['Access', /^(InvalidAccountStatus|InsufficientBalance|Account\.Arrearage)/],
  ['NotFound', /^Invalid(InstanceId|ResourceId)\.NotFound$/],
  [
    'DeleteBlocked',
    /^(InvalidOperation\.DeletionProtection|InstanceLockedForSecurity|ChargeTypeViolation|DependencyViolation)/,
  ],
  ['BadSpec', /^Invalid(ImageId|VSwitchId|ResourceGroup|RamRole|SecurityGroupId|RegionId|ZoneId)\.NotFound$/],
  ['BadSpec', /^Invalid(SystemDisk|DataDisk|InstanceType|UserData|HostName|InstanceName|TagKey|TagValue|Parameter)/],
  ['BadSpec', /^(Duplicate\.TagKey|MissingParameter)/],
];

/** A code that is not listed is `Refused`, which is reported and retried, or with a 5xx status `OutcomeUnknown`. */
export function classifyFault(code: string, httpStatus: number): FaultClass {
  return CLASSES.find(([, codes]) => codes.test(code))?.[0] ?? (httpStatus >= 500 ? 'OutcomeUnknown' : 'Refused');
}
