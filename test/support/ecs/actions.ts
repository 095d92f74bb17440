import { Refusal } from './account.js';

const listOf = (query, name, suffix = '') => {
  const values = [];
  while (`${name}.${values.length + 1}${suffix}` in query) values.push(query[`${name}.${values.length + 1}${suffix}`]);
  return values;
};
const tagsOf = (query) =>
  listOf(query, 'Tag', '.Key').map((key, index) => [key, query[`Tag.${index + 1}.Value`] ?? '']);
const hasTags = (item, query) =>
  tagsOf(query).every(([key, value]) => key in item.tags && (!value || item.tags[key] === value));
const matches = (item, query, ...fields) => fields.every((field) => !query[field] || item[field] === query[field]);
const withoutTags = ({ tags, ...item }) => item;

function demand(condition, status, code) {
  if (!condition) throw new Refusal(status, code);
}

function pageByToken(items, query) {
  const [start, size] = [Number(query.NextToken?.slice(1) ?? 0), Number(query.MaxResults ?? 10)];
  demand(size <= 100, 400, 'InvalidParameter');
  return [items.slice(start, start + size), { NextToken: start + size < items.length ? `t${start + size}` : '' }];
}

function pageByNumber(items, query, largest) {
  const [number, size] = [Number(query.PageNumber ?? 1), Number(query.PageSize ?? 10)];
  demand(size <= largest, 400, 'InvalidParameter');
  return [
    items.slice((number - 1) * size, number * size),
    { TotalCount: items.length, PageNumber: number, PageSize: size },
  ];
}

function describe(instance) {
  const tags = Object.entries(instance.tags).map(([TagKey, TagValue]) => ({ TagKey, TagValue }));
  const PrivateIpSet = [{ PrivateIpAddress: instance.address, Primary: true }];
  return {
    InstanceId: instance.id,
    RegionId: instance.regionId,
    ZoneId: instance.zoneId,
    InstanceType: instance.type,
    Status: instance.state,
    DeletionProtection: instance.deletionProtection === true,
    CreationTime: `${new Date(instance.createdAt).toISOString().slice(0, 16)}Z`,
    ...(tags.length > 0 && { Tags: { Tag: tags } }),
    NetworkInterfaces: {
      NetworkInterface: [{ Type: 'Primary', PrimaryIpAddress: instance.address, PrivateIpSets: { PrivateIpSet } }],
    },
    VpcAttributes: { PrivateIpAddress: { IpAddress: [instance.address] } },
    PublicIpAddress: { IpAddress: [] },
    EipAddress: { IpAddress: '' },
    ...instance.reply,
  };
}

function targets(account, query, name, notFound) {
  const ids = listOf(query, name);
  demand(ids.length > 0, 400, 'MissingParameter');
  return ids.map((id) => {
    const instance = account.instances.find(
      (candidate) => candidate.id === id && candidate.regionId === query.RegionId,
    );
    demand(instance, 404, notFound);
    return instance;
  });
}

function checkRun(account, query) {
  for (const name of ['InstanceType', 'ImageId', 'VSwitchId', 'SecurityGroupIds.1'])
    demand(query[name], 400, 'MissingParameter');
  const image = account.images.find(({ ImageId, Status }) => ImageId === query.ImageId && Status === 'Available');
  const vSwitch = account.vSwitches.find(({ VSwitchId }) => VSwitchId === query.VSwitchId);
  const groups = listOf(query, 'SecurityGroupIds');
  const keys = tagsOf(query).map(([key]) => key);
  demand(image, 404, 'InvalidImageId.NotFound');
  demand(vSwitch, 404, 'InvalidVSwitchId.NotFound');
  demand(matches(vSwitch, query, 'ZoneId'), 400, 'InvalidParameter.Mismatch');
  demand(
    account.resourceGroups.some(({ Id }) => Id === query.ResourceGroupId),
    404,
    'InvalidResourceGroup.NotFound',
  );
  for (const id of groups)
    demand(
      account.securityGroups.some((group) => group.SecurityGroupId === id),
      404,
      'InvalidSecurityGroupId.NotFound',
    );
  demand(new Set(groups).size === groups.length && keys.length <= 20, 400, 'InvalidParameter');
  demand(new Set(keys).size === keys.length, 400, 'Duplicate.TagKey');
  demand(!keys.some((key) => /^(aliyun|acs:|$)|https?:\/\//.test(key)), 400, 'InvalidTagKey.Malformed');
  demand(query.InstanceType.startsWith('ecs.'), 400, 'InvalidInstanceType.ValueNotSupported');
  demand(Number(query['SystemDisk.Size'] ?? 40) >= image.Size, 404, 'InvalidSystemDiskSize.LessThanImageSize');
  demand(Buffer.from(query.UserData ?? '', 'base64').length <= 32768, 400, 'InvalidUserData.SizeExceeded');
  demand(
    /^[\w.-]{2,64}$/.test(query.HostName) && !/^[-.]|[-.]{2}|[-.]$/.test(query.HostName),
    400,
    'InvalidHostName.Malformed',
  );
  demand((query.ClientToken ?? '').length <= 64, 400, 'InvalidClientToken.ValueNotSupported');
  return vSwitch;
}

const ecs = {
  RunInstances(account, query) {
    const parameters = JSON.stringify(Object.entries(query).sort());
    const earlier = account.tokens.get(query.ClientToken);
    if (earlier && Date.now() - earlier.instance.createdAt < account.tokenMs) {
      demand(earlier.parameters === parameters, 400, 'IdempotentParameterMismatch');
      return { InstanceIdSets: { InstanceIdSet: [earlier.instance.id] } };
    }
    const instance = account.addInstance({
      regionId: query.RegionId,
      zoneId: checkRun(account, query).ZoneId,
      type: query.InstanceType,
      tags: Object.fromEntries(tagsOf(query)),
      createdAt: Date.now(),
    });
    instance.pass('Pending', ...(account.createsFail ? ['Released'] : ['Starting', 'Running']));
    if (query.ClientToken) account.tokens.set(query.ClientToken, { parameters, instance });
    return { InstanceIdSets: { InstanceIdSet: [instance.id] } };
  },

  DescribeInstances(account, query) {
    if (query.DryRun === 'true')
      throw account.mayList ? new Refusal(400, 'DryRunOperation') : new Refusal(403, 'Forbidden.RAM');
    const ids = query.InstanceIds && JSON.parse(query.InstanceIds);
    demand(!ids || ids.length <= 100, 400, 'InvalidInstanceIds.Malformed');
    const listed = account.instances
      .filter((instance) => account.mayList && Date.now() - instance.createdAt >= account.lagMs)
      .filter(
        (instance) =>
          instance.regionId === query.RegionId && (!ids || ids.includes(instance.id)) && hasTags(instance, query),
      );
    const [page, paging] = pageByToken(listed, query);
    return { Instances: { Instance: page.map(describe) }, ...paging };
  },

  StopInstances(account, query) {
    const instances = targets(account, query, 'InstanceId', 'InvalidInstanceId.NotFound');
    demand(
      instances.every(({ state }) => state === 'Running'),
      403,
      'IncorrectInstanceStatus',
    );
    for (const instance of instances) instance.pass('Stopping', account.guestsHang ? 'Stopping' : 'Stopped');
    const InstanceResponse = instances.map(({ id }) => ({ InstanceId: id, Code: '200', CurrentStatus: 'Stopping' }));
    return { InstanceResponses: { InstanceResponse } };
  },

  // The vendor documents Force for Running instances. That it also takes a Stopping one is our assumption.
  DeleteInstances(account, query) {
    const instances = targets(account, query, 'InstanceId', 'InvalidInstanceId.NotFound');
    const allowed = query.Force === 'true' ? ['Stopped', 'Running', 'Stopping'] : ['Stopped'];
    demand(!instances.some(({ deletionProtection }) => deletionProtection), 403, 'InvalidOperation.DeletionProtection');
    demand(
      instances.every(({ state }) => allowed.includes(state)),
      403,
      'IncorrectInstanceStatus',
    );
    for (const instance of instances) instance.pass(instance.state, 'Released');
    return {};
  },

  TagResources(account, query) {
    demand(query.ResourceType === 'instance' && tagsOf(query).length > 0, 400, 'MissingParameter');
    for (const instance of targets(account, query, 'ResourceId', 'InvalidResourceId.NotFound')) {
      const tags = { ...instance.tags, ...Object.fromEntries(tagsOf(query)) };
      demand(Object.keys(tags).length <= 20, 400, 'QuotaExceed.Tags');
      instance.tags = tags;
    }
    return {};
  },

  DescribeImages(account, query) {
    const states = (query.Status ?? 'Available').split(',');
    const found = account.images.filter((image) => matches(image, query, 'ImageId') && states.includes(image.Status));
    const [Image, paging] = pageByNumber(found, query, 100);
    return { Images: { Image }, ...paging };
  },

  DescribeSecurityGroups(account, query) {
    const found = account.securityGroups.filter(
      (group) => matches(group, query, 'VpcId', 'ResourceGroupId', 'SecurityGroupName') && hasTags(group, query),
    );
    const [page, paging] = pageByToken(found, query);
    return { SecurityGroups: { SecurityGroup: page.map(withoutTags) }, ...paging };
  },
};

const vpc = {
  DescribeVSwitches(account, query) {
    const found = account.vSwitches.filter(
      (vSwitch) => matches(vSwitch, query, 'VpcId', 'ZoneId', 'VSwitchId', 'VSwitchName') && hasTags(vSwitch, query),
    );
    const [page, paging] = pageByNumber(found, query, 50);
    return { VSwitches: { VSwitch: page.map(withoutTags) }, ...paging };
  },
};

const resourceManager = {
  ListResourceGroups(account, query) {
    const found = account.resourceGroups.filter(
      (group) => group.Name.includes(query.Name ?? '') && matches(group, query, 'Status'),
    );
    const [ResourceGroup, paging] = pageByNumber(found, query, 100);
    return { ResourceGroups: { ResourceGroup }, ...paging };
  },
};

export function perform(account, version, action, query) {
  const service = { '2014-05-26': ecs, '2016-04-28': vpc, '2020-03-31': resourceManager }[version];
  demand(service?.[action], 404, 'InvalidAction.NotFound');
  demand(service === resourceManager || query.RegionId, 400, 'MissingParameter');
  return service[action](account, query);
}
