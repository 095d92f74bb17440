/** The group of the BPA operator's resources, which our additions share. */
export const BPA_GROUP = 'bpa.akraino.org';
export const BPA_API_VERSION = `${BPA_GROUP}/v1alpha1`;

/** Annotations that ask for a deliberate action. Each new value is one request. */
export const RETRY_ANNOTATION = `${BPA_GROUP}/retry`;
export const REPROVISION_ANNOTATION = `${BPA_GROUP}/reprovision`;
