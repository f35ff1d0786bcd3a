# What an `s3` rule allows. docs/receivers.md explains it. Whatever is not here is refused.
s3:
  # Each is named, since `s3.s3.amazonaws.com` is a bucket.
  regions: [
    af-south-1, ap-east-1, ap-east-2, ap-northeast-1, ap-northeast-2, ap-northeast-3, ap-south-1, ap-south-2,
    ap-southeast-1, ap-southeast-2, ap-southeast-3, ap-southeast-4, ap-southeast-5, ap-southeast-6, ap-southeast-7,
    ca-central-1, ca-west-1, eu-central-1, eu-central-2, eu-north-1, eu-south-1, eu-south-2, eu-west-1, eu-west-2,
    eu-west-3, il-central-1, me-central-1, me-south-1, mx-central-1, sa-east-1, us-east-1, us-east-2, us-west-1,
    us-west-2,
  ]

  # A method, the parameters that choose the operation, and after a `|` those that it may have besides.
  object:
    read: [GET | versionId partNumber response-*, HEAD | versionId partNumber response-*,
           GET attributes | versionId, GET tagging | versionId]
    write: [PUT, PUT tagging | versionId, DELETE tagging | versionId, POST uploads, PUT uploadId partNumber, POST uploadId,
            DELETE uploadId, GET uploadId | max-parts part-number-marker encoding-type]
    delete: [DELETE | versionId]
  bucket:
    read: [HEAD, GET location]
    list:
      - GET | list-type prefix delimiter encoding-type marker max-keys continuation-token start-after fetch-owner
      - GET versions | prefix delimiter encoding-type key-marker version-id-marker max-keys
      - GET uploads | prefix delimiter encoding-type key-marker upload-id-marker max-uploads
    delete: [POST delete]

  # Headers, which a presigned URL has in its query, after `x-amz-`.
  options: [
    algorithm, credential, date, expires, signature, signedheaders, security-token, content-sha256, user-agent,
    api-version, te, trailer, decoded-content-length, sdk-checksum-algorithm, checksum-*, meta-*, metadata-directive,
    tagging, tagging-directive, storage-class, copy-source, copy-source-range, copy-source-if-*,
    copy-source-server-side-encryption-customer-*, server-side-encryption, server-side-encryption-customer-*,
    server-side-encryption-bucket-key-enabled, expected-bucket-owner, source-expected-bucket-owner, if-match-*,
    object-attributes, optional-object-attributes, max-parts, part-number-marker, mp-object-size, write-offset-bytes,
  ]
  # With this one, MinIO unpacks an archive to keys of the archive's choosing.
  barred: [meta-snowball-*, meta-minio-*]
